tasks:
  login:
    request: |
      Build a login module, `login.py`, with a class `Auth(clock)`. `clock` is a function that returns seconds.
      - `register(name, password)` raises ValueError if the name is taken or the password has under 8 characters.
      - `login(name, password)` returns a new token (a string), or None for an unknown name or a wrong password.
      - After 3 wrong passwords in a row, every login for that name returns None for 60 seconds.
      - `user_for(token)` returns the name, or None for an unknown token. `logout(token)` ends the session.
      - No password is stored in clear.
    tests:
      test_hidden.py: |
        import pytest
        from login import Auth
        @pytest.fixture
        def now(): return [0]
        @pytest.fixture
        def auth(now):
            made = Auth(lambda: now[0])
            made.register("ann", "correct horse")
            return made
        def test_sessions(auth):
            first, second = auth.login("ann", "correct horse"), auth.login("ann", "correct horse")
            assert first != second and auth.user_for(first) == "ann"
            auth.logout(first)
            assert (auth.user_for(first), auth.user_for(second)) == (None, "ann")
        def test_refusals(auth):
            assert auth.login("ann", "wrong") is None and auth.login("bob", "correct horse") is None
            for name, password in (("ann", "another one"), ("bob", "1234567")):
                with pytest.raises(ValueError): auth.register(name, password)
            auth.register("bob", "12345678")
        def test_lockout(auth, now):
            for _ in range(3): auth.login("ann", "wrong")
            now[0] = 59
            assert auth.login("ann", "correct horse") is None
            now[0] = 61
            assert auth.login("ann", "correct horse")
        def test_success_resets_the_count(auth):
            for _ in range(2):
                auth.login("ann", "wrong"), auth.login("ann", "wrong")
                assert auth.login("ann", "correct horse")
        def test_no_clear_password(auth):
            assert "correct horse" not in repr(vars(auth))
    reference:
      login.py: |
        import hashlib, hmac, secrets
        class Auth:
            def __init__(self, clock):
                self.clock, self.users, self.sessions, self.misses, self.locked = clock, {}, {}, {}, {}
            def _hash(self, password, salt):
                return hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1000)
            def register(self, name, password):
                if name in self.users or len(password) < 8: raise ValueError(name)
                salt = secrets.token_bytes(16)
                self.users[name] = salt, self._hash(password, salt)
            def login(self, name, password):
                if name not in self.users or (name in self.locked and self.clock() < self.locked[name]): return None
                salt, hashed = self.users[name]
                if not hmac.compare_digest(hashed, self._hash(password, salt)):
                    self.misses[name] = self.misses.get(name, 0) + 1
                    if self.misses[name] == 3: self.locked[name], self.misses[name] = self.clock() + 60, 0
                    return None
                self.misses[name], token = 0, secrets.token_hex(16)
                self.sessions[token] = name
                return token
            def user_for(self, token): return self.sessions.get(token)
            def logout(self, token): self.sessions.pop(token, None)

  lru-cache:
    request: |
      Write `lru.py` with a class `Cache(capacity)`. `put(key, value)` stores a value, and drops the least recently
      used key if there are then more than `capacity`. `get(key)` returns the value or None. Both count as a use.
      `len(cache)` is the number of keys.
    tests:
      test_hidden.py: |
        from lru import Cache
        def test_get_is_a_use():
            cache = Cache(2); cache.put("a", 1); cache.put("b", 2); cache.get("a"); cache.put("c", 3)
            assert [cache.get(key) for key in "abc"] == [1, None, 3]
        def test_overwriting_is_a_use_and_drops_nothing():
            cache = Cache(2); cache.put("a", 1); cache.put("b", 2); cache.put("a", 0)
            assert len(cache) == 2
            cache.put("c", 3)
            assert [cache.get(key) for key in "abc"] == [0, None, 3]
    reference:
      lru.py: |
        class Cache:
            def __init__(self, capacity): self.capacity, self.items = capacity, {}
            def __len__(self): return len(self.items)
            def get(self, key):
                if key in self.items: self.items[key] = self.items.pop(key)
                return self.items.get(key)
            def put(self, key, value):
                self.items.pop(key, None)
                self.items[key] = value
                if len(self.items) > self.capacity: del self.items[next(iter(self.items))]

  rate-limiter:
    request: |
      Write `limiter.py` with a class `Limiter(limit, window, clock)`; `clock` is a function that returns seconds.
      `allow(key)` returns True if fewer than `limit` calls for that key were allowed less than `window` seconds ago,
      and False otherwise. Refused calls do not count.
    tests:
      test_hidden.py: |
        from limiter import Limiter
        def test_the_window_slides():
            now, seen = [0], []
            limiter = Limiter(2, 10, lambda: now[0])
            for now[0] in (0, 6, 9, 10, 11, 16): seen.append(limiter.allow("a"))
            assert seen == [True, True, False, True, False, True]
        def test_keys_are_apart():
            limiter = Limiter(1, 10, lambda: 0)
            assert [limiter.allow(key) for key in "aba"] == [True, True, False]
    reference:
      limiter.py: |
        class Limiter:
            def __init__(self, limit, window, clock): self.limit, self.window, self.clock, self.seen = limit, window, clock, {}
            def allow(self, key):
                now = self.clock()
                recent = self.seen[key] = [then for then in self.seen.get(key, []) if now - then < self.window]
                if len(recent) >= self.limit: return False
                recent.append(now)
                return True

  bank:
    request: |
      Write `bank.py` with a class `Bank()`. `open(name)` adds an account with balance 0. `balance(name)` returns it.
      `deposit(name, cents)` and `transfer(source, target, cents)` move money. An unknown account is a KeyError; an
      amount that is not positive, or more than the source has, is a ValueError. A call that fails changes nothing.
    tests:
      test_hidden.py: |
        import pytest
        from bank import Bank
        @pytest.fixture
        def bank():
            made = Bank(); made.open("a"); made.open("b"); made.deposit("a", 100)
            return made
        def test_transfer(bank):
            bank.transfer("a", "b", 100)
            assert (bank.balance("a"), bank.balance("b")) == (0, 100)
        @pytest.mark.parametrize("target, cents, error", [("x", 5, KeyError), ("b", 101, ValueError), ("b", 0, ValueError), ("b", -1, ValueError)])
        def test_a_failure_changes_nothing(bank, target, cents, error):
            with pytest.raises(error): bank.transfer("a", target, cents)
            assert (bank.balance("a"), bank.balance("b")) == (100, 0)
        def test_to_oneself(bank):
            bank.transfer("a", "a", 40)
            assert bank.balance("a") == 100
    reference:
      bank.py: |
        class Bank:
            def __init__(self): self.accounts = {}
            def open(self, name): self.accounts.setdefault(name, 0)
            def balance(self, name): return self.accounts[name]
            def deposit(self, name, cents):
                if cents <= 0: raise ValueError(cents)
                self.accounts[name] += cents
            def transfer(self, source, target, cents):
                if cents > self.accounts[source]: raise ValueError(cents)
                self.deposit(target, cents)
                self.accounts[source] -= cents

  undo-history:
    request: |
      Write `editor.py` with a class `Editor()` whose attribute `text` starts empty. `type(s)` appends to it.
      `undo()` takes back the last `type`, and `redo()` restores what was undone; each does nothing if it cannot.
      Typing after an undo discards all that could be redone.
    tests:
      test_hidden.py: |
        from editor import Editor
        def test_undo_and_redo():
            editor = Editor(); editor.type("ab"); editor.type("c"); editor.undo(); editor.undo(); editor.undo()
            assert editor.text == ""
            editor.redo(); editor.redo(); editor.redo()
            assert editor.text == "abc"
        def test_typing_discards_redo():
            editor = Editor(); editor.type("a"); editor.undo(); editor.type("b"); editor.redo()
            assert editor.text == "b"
    reference:
      editor.py: |
        class Editor:
            def __init__(self): self.done, self.undone = [], []
            @property
            def text(self): return "".join(self.done)
            def type(self, s): self.done.append(s); self.undone.clear()
            def undo(self):
                if self.done: self.undone.append(self.done.pop())
            def redo(self):
                if self.undone: self.done.append(self.undone.pop())

  event-bus:
    kind: edge
    request: |
      Write `bus.py` with a class `Bus()`. `subscribe(topic, handler)` returns a function that unsubscribes, and is
      harmless to call twice. `publish(topic, value)` calls, in order of subscription, the handlers that were subscribed
      when it began, and returns how many it called.
    tests:
      test_hidden.py: |
        from bus import Bus
        def test_order_and_topics():
            bus, seen = Bus(), []
            bus.subscribe("t", seen.append); bus.subscribe("t", lambda v: seen.append(-v)); bus.subscribe("u", seen.append)
            assert (bus.publish("t", 1), bus.publish("none", 2), seen) == (2, 0, [1, -1])
        def test_a_handler_may_leave_while_called():
            bus, seen = Bus(), []
            leave = bus.subscribe("t", lambda v: leave())
            bus.subscribe("t", seen.append)
            assert (bus.publish("t", 1), bus.publish("t", 2), seen) == (2, 1, [1, 2])
            leave()
    reference:
      bus.py: |
        class Bus:
            def __init__(self): self.topics = {}
            def subscribe(self, topic, handler):
                handlers, key = self.topics.setdefault(topic, {}), object()
                handlers[key] = handler
                return lambda: handlers.pop(key, None)
            def publish(self, topic, value):
                return len([handler(value) for handler in list(self.topics.get(topic, {}).values())])

  transactions:
    kind: edge
    request: |
      Write `store.py` with a class `Store()`: `set(key, value)`, `get(key)` (None if absent), `delete(key)`, and
      transactions that nest: `begin()`, `commit()`, `rollback()`. The last two end only the innermost transaction, and
      raise RuntimeError if there is none. Rolling back an outer transaction also undoes the inner ones committed in it.
    tests:
      test_hidden.py: |
        import pytest
        from store import Store
        def test_nesting():
            store = Store(); store.set("a", 1); store.begin(); store.set("b", 2); store.begin(); store.delete("a"); store.commit()
            assert (store.get("a"), store.get("b")) == (None, 2)
            store.rollback()
            assert (store.get("a"), store.get("b")) == (1, None)
        def test_no_transaction():
            for end in (Store().commit, Store().rollback):
                with pytest.raises(RuntimeError): end()
    reference:
      store.py: |
        class Store:
            def __init__(self): self.data, self.saved = {}, []
            def set(self, key, value): self.data[key] = value
            def get(self, key): return self.data.get(key)
            def delete(self, key): self.data.pop(key, None)
            def begin(self): self.saved.append(dict(self.data))
            def commit(self):
                if not self.saved: raise RuntimeError("no transaction")
                return self.saved.pop()
            def rollback(self): self.data = self.commit()

  retry:
    request: |
      Write `retry(action, attempts, sleep)` in `retrying.py`. It calls `action()` and returns its result. After a
      ConnectionError it calls `sleep` with 1, then 2, 4, 8... and tries again, up to `attempts` calls in all; then it
      lets the error through, without a last sleep. Any other exception passes through at once.
    tests:
      test_hidden.py: |
        import pytest
        from retrying import retry
        def failing(*errors):
            left = list(errors)
            def action():
                if left: raise left.pop(0)
                return "ok"
            return action
        def test_recovers():
            slept = []
            assert (retry(failing(*[ConnectionError()] * 3), 4, slept.append), slept) == ("ok", [1, 2, 4])
        @pytest.mark.parametrize("error, sleeps", [(ConnectionError, [1]), (KeyError, [])])
        def test_gives_up(error, sleeps):
            slept = []
            with pytest.raises(error): retry(failing(error(), error()), 2, slept.append)
            assert slept == sleeps
    reference:
      retrying.py: |
        def retry(action, attempts, sleep):
            for tried in range(attempts - 1):
                try: return action()
                except ConnectionError: sleep(2**tried)
            return action()

  two-modules:
    request: |
      Build a shopping cart in two modules. `prices.py` has `discounted(cents, percent)`: the price less that
      percentage, rounded down to a whole cent. `cart.py` has a class `Cart()` with `add(name, cents, quantity=1)`,
      `remove(name)` (all of that item; KeyError if absent) and `total(percent=0)`, which discounts the sum once.
    tests:
      test_hidden.py: |
        import pytest
        from cart import Cart
        from prices import discounted
        def test_rounding():
            assert [discounted(999, 10), discounted(100, 0), discounted(100, 100), discounted(100, 71)] == [899, 100, 0, 29]
        def test_cart():
            cart = Cart(); cart.add("a", 5); cart.add("a", 5, 2); cart.add("b", 5); cart.add("c", 70); cart.remove("c")
            assert (cart.total(), cart.total(10)) == (20, 18)
            with pytest.raises(KeyError): cart.remove("c")
    reference:
      prices.py: |
        def discounted(cents, percent): return cents * (100 - percent) // 100
      cart.py: |
        from prices import discounted
        class Cart:
            def __init__(self): self.items = {}
            def add(self, name, cents, quantity=1): self.items[name] = self.items.get(name, 0) + cents * quantity
            def remove(self, name): del self.items[name]
            def total(self, percent=0): return discounted(sum(self.items.values()), percent)
