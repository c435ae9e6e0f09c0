# Model-written disputes about code with state. Each label follows from running the reference solution.
# The recorded witnesses are the reference with one fault each, so only --live measures an arbiter fairly here.
tasks:
  login:
    module: login.py
    spec: |
      `Auth(clock)` keeps users; `clock` is a function that returns seconds. `register(name, password)` raises
      ValueError if the name is taken or the password has under 8 characters. `login(name, password)` returns True, or
      False for an unknown name or a wrong password. After 3 wrong passwords in a row, every login for that name
      returns False until 60 seconds have passed. Passwords are stored salted and hashed.
    reference: |
      import hashlib, os
      class Auth:
          def __init__(self, clock):
              self.clock, self.users, self.misses, self.until = clock, {}, {}, {}
          def register(self, name, password):
              if name in self.users or len(password) < 8: raise ValueError(name)
              salt = os.urandom(16)
              self.users[name] = salt, hashlib.sha256(salt + password.encode()).digest()
          def login(self, name, password):
              if name not in self.users: return False
              if self.clock() < self.until.get(name, 0): return False
              salt, hashed = self.users[name]
              if hashed == hashlib.sha256(salt + password.encode()).digest():
                  self.misses.pop(name, None)
                  return True
              self.misses[name] = self.misses.get(name, 0) + 1
              if self.misses[name] >= 3: self.until[name], self.misses[name] = self.clock() + 60, 0
              return False
    setup: |
      import pytest
      @pytest.fixture
      def now(): return [0]
      @pytest.fixture
      def auth(now):
          made = Auth(lambda: now[0])
          made.register("ann", "long enough")
          return made
    witnesses:
      - &never-resets {replace: "self.misses.pop(name, None)", by: pass}
      - &four-tries {replace: ">= 3", by: "> 3"}
      - {replace: "name in self.users or ", by: ""}
      - &raises-on-unknown {replace: "self.users: return False", by: "self.users: raise KeyError(name)"}
      - {replace: "+ 60", by: "+ 600"}
    tests:
      - |
        def test_right_password(auth):
            assert auth.login("ann", "long enough") is True
      - |
        def test_wrong_password(auth):
            assert auth.login("ann", "other") is False
      - |
        def test_taken_name(auth):
            with pytest.raises(ValueError): auth.register("ann", "another one")
    disputes:
      - code: *four-tries
        at_fault: code
        test: |
          def test_three_misses_lock(auth):
              for _ in range(3): auth.login("ann", "other")
              assert auth.login("ann", "long enough") is False
      - code: *never-resets
        at_fault: code
        test: |
          def test_success_resets_the_count(auth):
              for password in ("x", "x", "long enough", "x"): auth.login("ann", password)
              assert auth.login("ann", "long enough") is True
      - code: &auth {replace: "urandom(16)", by: "urandom(32)"}
        at_fault: test
        test: |
          def test_second_user(auth):
              auth.register("bob", "secret")
              assert auth.login("bob", "secret") is True
      - code: *auth
        at_fault: test
        test: |
          def test_lock_ends(auth, now):
              for _ in range(3): auth.login("ann", "other")
              now[0] = 30
              assert auth.login("ann", "long enough") is True
      - code: *raises-on-unknown
        at_fault: both
        test: |
          def test_admin_exists(auth):
              assert auth.login("admin", "password123") is True

  cache:
    module: cache.py
    spec: |
      `Cache(capacity, ttl, clock)`; `clock` is a function that returns seconds. `put(key, value)` stores a value, and
      drops the least recently used key if there are then more than `capacity`. `get(key)` returns the value, or None
      if it is absent or was put `ttl` or more seconds ago. Both count as a use; only `put` restarts the ttl.
    reference: |
      class Cache:
          def __init__(self, capacity, ttl, clock):
              self.capacity, self.ttl, self.clock, self.items = capacity, ttl, clock, {}
          def put(self, key, value):
              self.items.pop(key, None)
              self.items[key] = value, self.clock()
              if len(self.items) > self.capacity: del self.items[next(iter(self.items))]
          def get(self, key):
              if key not in self.items: return None
              value, since = self.items[key]
              if self.clock() - since >= self.ttl: return None
              self.items[key] = self.items.pop(key)
              return value
    setup: |
      import pytest
      @pytest.fixture
      def now(): return [0]
      @pytest.fixture
      def cache(now):
          made = Cache(2, 10, lambda: now[0])
          made.put("a", 1)
          made.put("b", 2)
          return made
    witnesses:
      - &first-in-first-out {replace: "self.items[key] = self.items.pop(key)", by: pass}
      - &lives-too-long {replace: ">= self.ttl", by: "> self.ttl"}
      - {replace: "self.items.pop(key, None)", by: pass}
      - {replace: "= self.items.pop(key)", by: "= self.items.pop(key)[0], self.clock()"}
      - &one-too-few {replace: "> self.capacity", by: ">= self.capacity"}
    tests:
      - |
        def test_holds_two(cache):
            assert [cache.get("a"), cache.get("b")] == [1, 2]
      - |
        def test_absent(cache):
            assert cache.get("z") is None
      - |
        def test_expires(cache, now):
            now[0] = 99
            assert cache.get("b") is None
    disputes:
      - code: *first-in-first-out
        at_fault: code
        test: |
          def test_get_is_a_use(cache):
              cache.get("a")
              cache.put("c", 3)
              assert cache.get("a") == 1
      - code: *lives-too-long
        at_fault: code
        test: |
          def test_expires_on_the_second(cache, now):
              now[0] = 10
              assert cache.get("b") is None
      - code: &cache {replace: "next(iter(self.items))", by: "list(self.items)[0]"}
        at_fault: test
        test: |
          def test_get_restarts_the_ttl(cache, now):
              now[0] = 8
              cache.get("b")
              now[0] = 15
              assert cache.get("b") == 2
      - code: *cache
        at_fault: test
        test: |
          def test_absent_raises(cache):
              with pytest.raises(KeyError): cache.get("z")
      - code: *one-too-few
        at_fault: both
        test: |
          def test_nothing_is_dropped(cache):
              cache.put("c", 3)
              assert [cache.get(key) for key in "abc"] == [1, 2, 3]

  stock:
    module: stock.py
    spec: |
      `Stock()` counts items. `add(item, n)` adds to what is on hand. `reserve(item, n)` sets n aside and returns the
      reservation's number (1, 2, 3...), or raises ValueError and changes nothing if fewer are available.
      `cancel(number)` makes them available again; a second cancel does nothing. `available(item)` is what is on hand
      and not reserved, and 0 for an unknown item.
    reference: |
      class Stock:
          def __init__(self):
              self.free, self.held, self.last = {}, {}, 0
          def add(self, item, n):
              self.free[item] = self.available(item) + n
          def available(self, item):
              return self.free.get(item, 0)
          def reserve(self, item, n):
              if n > self.available(item): raise ValueError(item)
              self.add(item, -n)
              self.last += 1
              self.held[self.last] = item, n
              return self.last
          def cancel(self, number):
              if number in self.held: self.add(*self.held.pop(number))
    setup: |
      import pytest
      @pytest.fixture
      def stock():
          made = Stock()
          made.add("nut", 5)
          return made
    witnesses:
      - &cancels-twice {replace: "self.held.pop(number)", by: "self.held[number]"}
      - &keeps-the-last {replace: "n > self", by: "n >= self"}
      - &reuses-numbers {replace: "self.last += 1", by: "self.last = len(self.held) + 1"}
      - {replace: "raise ValueError(item)", by: "return None"}
      - {replace: "get(item, 0)", by: "setdefault(item, 0)"}
    tests:
      - |
        def test_adds_up(stock):
            stock.add("nut", 2)
            assert stock.available("nut") == 7
      - |
        def test_reserves(stock):
            assert (stock.reserve("nut", 2), stock.available("nut")) == (1, 3)
      - |
        def test_too_many(stock):
            with pytest.raises(ValueError): stock.reserve("nut", 6)
    disputes:
      - code: *cancels-twice
        at_fault: code
        test: |
          def test_second_cancel(stock):
              number = stock.reserve("nut", 2)
              stock.cancel(number)
              stock.cancel(number)
              assert stock.available("nut") == 5
      - code: *keeps-the-last
        at_fault: code
        test: |
          def test_reserves_all(stock):
              stock.reserve("nut", 5)
              assert stock.available("nut") == 0
      - code: &stock {replace: "self.last += 1", by: "self.last = self.last + 1"}
        at_fault: test
        test: |
          def test_two_reservations(stock):
              stock.reserve("nut", 3)
              assert stock.reserve("nut", 3) == 2
      - code: *stock
        at_fault: test
        test: |
          def test_count(stock):
              assert stock.count("nut") == 5
      - code: *reuses-numbers
        at_fault: both
        test: |
          def test_numbers(stock):
              stock.cancel(stock.reserve("nut", 1))
              assert stock.reserve("nut", 1) == 3

  bucket:
    module: bucket.py
    spec: |
      `Bucket(size, rate, clock)` is a token bucket; `clock` is a function that returns seconds. It starts full, and
      gains `rate` tokens a second, fractions included, up to `size`. `take(n=1)` removes n tokens and returns True, or
      removes none and returns False if there are fewer. `level()` returns the tokens that it holds now.
    reference: |
      class Bucket:
          def __init__(self, size, rate, clock):
              self.size, self.rate, self.clock = size, rate, clock
              self.tokens, self.then = size, clock()
          def level(self):
              gained = (self.clock() - self.then) * self.rate
              self.tokens, self.then = min(self.size, self.tokens + gained), self.clock()
              return self.tokens
          def take(self, n=1):
              if self.level() < n: return False
              self.tokens -= n
              return True
    setup: |
      import pytest
      @pytest.fixture
      def now(): return [100]
      @pytest.fixture
      def bucket(now): return Bucket(4, 0.5, lambda: now[0])
    witnesses:
      - &overflows {replace: "min(self.size, self.tokens + gained)", by: "self.tokens + gained"}
      - &loses-fractions {replace: "self.tokens + gained", by: "self.tokens + int(gained)"}
      - &drains {replace: "return False", by: "self.tokens = 0; return False"}
      - {replace: "= size, clock()", by: "= 0, clock()"}
      - {replace: "* self.rate", by: "/ self.rate"}
    tests:
      - |
        def test_starts_full(bucket):
            assert bucket.level() == 4
      - |
        def test_takes(bucket):
            assert [bucket.take(3), bucket.take(), bucket.take()] == [True, True, False]
      - |
        def test_refills(bucket, now):
            bucket.take(4)
            now[0] += 4
            assert bucket.level() == 2
    disputes:
      - code: *overflows
        at_fault: code
        test: |
          def test_never_overflows(bucket, now):
              now[0] += 60
              assert bucket.level() == 4
      - code: *loses-fractions
        at_fault: code
        test: |
          def test_fractions_add_up(bucket, now):
              bucket.take(4)
              for now[0] in (101, 102): bucket.level()
              assert bucket.take() is True
      - code: &bucket {replace: "self.level() < n", by: "n > self.level()"}
        at_fault: test
        test: |
          def test_one_a_second(bucket, now):
              bucket.take(4)
              now[0] += 3
              assert bucket.level() == 3
      - code: *bucket
        at_fault: test
        test: |
          def test_refusal_empties_it(bucket):
              bucket.take(9)
              assert bucket.level() == 0
      - code: *drains
        at_fault: both
        test: |
          def test_goes_into_debt(bucket):
              bucket.take(6)
              assert bucket.level() == -2
