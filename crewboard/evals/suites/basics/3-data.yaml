tasks:
  intervals:
    request: |
      Write `merge(intervals)` in `intervals.py`. Given (start, end) tuples in any order, return a sorted list of
      tuples in which those that overlap or touch are joined. A start after its end is a ValueError.
      merge([(3, 5), (1, 3)]) == [(1, 5)]
    tests:
      test_hidden.py: |
        import pytest
        from intervals import merge
        def test_results():
            assert merge([]) == []
            assert merge([(1, 10), (2, 3), (12, 12)]) == [(1, 10), (12, 12)]
            assert merge([(5, 6), (1, 2), (3, 4)]) == [(1, 2), (3, 4), (5, 6)]
        @pytest.mark.parametrize("arguments", [([(2, 1)],)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): merge(*arguments)
    reference:
      intervals.py: |
        def merge(intervals):
            merged = []
            for start, end in sorted(intervals):
                if start > end: raise ValueError((start, end))
                if merged and start <= merged[-1][1]: merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
                else: merged.append((start, end))
            return merged

  split-bill:
    kind: edge
    request: |
      Write `split(cents, people)` in `money.py`. Return a list of whole shares that add up to `cents` and differ by
      at most 1, the larger numbers first. `cents` may be negative. Fewer than one person is a ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from money import split
        def test_results():
            assert split(100, 3) == [34, 33, 33]
            assert split(2, 4) == [1, 1, 0, 0]
            assert split(-100, 3) == [-33, -33, -34]
            assert split(0, 1) == [0]
            assert sum(split(10**20 + 1, 7)) == 10**20 + 1
        @pytest.mark.parametrize("arguments", [(5, 0), (5, -1)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): split(*arguments)
    reference:
      money.py: |
        def split(cents, people):
            if people < 1: raise ValueError(people)
            share, rest = divmod(cents, people)
            return [share + 1] * rest + [share] * (people - rest)

  build-order:
    request: |
      Write `build_order(needs)` in `order.py`. `needs` maps a name to the list of names that must come before it; a
      name may appear only in such a list. Return all names in a valid order, always taking the alphabetically first
      that is ready. A cycle is a ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from order import build_order
        def test_results():
            assert build_order({}) == []
            assert build_order({'a': ['z'], 'b': []}) == ['b', 'z', 'a']
            assert build_order({'b': ['a'], 'c': [], 'd': ['b', 'c']}) == ['a', 'b', 'c', 'd']
        @pytest.mark.parametrize("arguments", [({'a': ['a']},), ({'a': ['b'], 'b': ['a'], 'c': []},)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): build_order(*arguments)
    reference:
      order.py: |
        def build_order(needs):
            left, order = set(needs).union(*needs.values()), []
            while left:
                order.append(min(name for name in left if not left & set(needs.get(name, ()))))
                left.remove(order[-1])
            return order

  flatten:
    request: |
      Write `flatten(data)` in `nested.py`. It turns nested dicts with string keys into one dict whose keys are the
      paths, joined with dots. Lists and empty inner dicts are kept as values.
      flatten({'a': {'b': 1}}) == {'a.b': 1}
    tests:
      test_hidden.py: |
        from nested import flatten
        def test_results():
            assert flatten({}) == {}
            assert flatten({'a': {'b': {'c': None}}, 'd': [{'e': 1}]}) == {'a.b.c': None, 'd': [{'e': 1}]}
            assert flatten({'a': {}, 'b': {'c': {}}}) == {'a': {}, 'b.c': {}}
    reference:
      nested.py: |
        def flatten(data):
            flat = {}
            for key, value in data.items():
                if isinstance(value, dict) and value: flat |= {f"{key}.{path}": leaf for path, leaf in flatten(value).items()}
                else: flat[key] = value
            return flat

  add-months:
    kind: edge
    request: |
      Write `add_months(day, months)` in `months.py`. `day` is a date as 'YYYY-MM-DD', and so is the result. `months`
      may be negative. If the new month is too short, use its last day. A date that does not exist is a ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from months import add_months
        def test_results():
            assert add_months('2024-01-31', 1) == '2024-02-29'
            assert add_months('2100-01-31', 1) == '2100-02-28'
            assert add_months('2023-11-15', 1) == '2023-12-15'
            assert add_months('2023-01-31', -14) == '2021-11-30'
        @pytest.mark.parametrize("arguments", [('2023-02-29', 1)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): add_months(*arguments)
    reference:
      months.py: |
        from calendar import monthrange
        from datetime import date
        def add_months(day, months):
            start = date.fromisoformat(day)
            year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
            return date(year, month + 1, min(start.day, monthrange(year, month + 1)[1])).isoformat()

  ranking:
    request: |
      Write `ranks(scores)` in `ranking.py`. Return each score's rank, in the order given. The highest has rank 1,
      equal scores share a rank, and the ranks after a tie are skipped.
      ranks([5, 9, 9]) == [3, 1, 1]
    tests:
      test_hidden.py: |
        from ranking import ranks
        def test_results():
            assert ranks([]) == []
            assert ranks([1, 2, 2, 3]) == [4, 2, 2, 1]
            assert ranks([-1, -1, -1]) == [1, 1, 1]
    reference:
      ranking.py: |
        def ranks(scores): return [1 + sum(other > score for other in scores) for score in scores]

  windows:
    request: |
      Write `moving_average(values, size)` in `averages.py`. Return the mean of each run of `size` neighbouring
      values, in order; an empty list if there are fewer values than that. A size under 1 is a ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from averages import moving_average
        def test_results():
            assert moving_average([1, 2, 4, 8], 2) == [1.5, 3, 6]
            assert moving_average([1, 2], 3) == []
            assert moving_average([3, 6, 9], 3) == [6]
            assert moving_average([7], 1) == [7]
        @pytest.mark.parametrize("arguments", [([1], 0), ([], -1)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): moving_average(*arguments)
    reference:
      averages.py: |
        def moving_average(values, size):
            if size < 1: raise ValueError(size)
            return [sum(values[start : start + size]) / size for start in range(len(values) - size + 1)]

  postfix:
    request: |
      Write `evaluate(text)` in `postfix.py`, for postfix arithmetic on integers, with tokens separated by spaces. The
      operators are + - * and /, which rounds toward zero. Division by zero, an unknown token, or too few or too many
      operands is a ValueError.
      evaluate('2 3 4 * +') == 14
    tests:
      test_hidden.py: |
        import pytest
        from postfix import evaluate
        def test_results():
            assert evaluate('5 3 -') == 2
            assert evaluate('-7 2 /') == -3
            assert evaluate('7 -2 /') == -3
            assert evaluate('42') == 42
        @pytest.mark.parametrize("arguments", [('',), ('1 +',), ('1 2',), ('1 0 /',), ('1 x +',)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): evaluate(*arguments)
    reference:
      postfix.py: |
        import operator
        from fractions import Fraction
        OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": Fraction}
        def evaluate(text):
            stack = []
            for token in text.split():
                if token not in OPERATORS: stack.append(int(token))
                elif len(stack) < 2 or (token == "/" and not stack[-1]): raise ValueError(text)
                else: stack[-2:] = [int(OPERATORS[token](*stack[-2:]))]
            (result,) = stack
            return result

  maze:
    request: |
      Write `steps(rows)` in `maze.py`. `rows` is a list of strings of equal length, with one `S`, one `E`, walls `#`
      and floor `.`. Return the fewest moves up, down, left or right from S to E, or None if there is no way.
    tests:
      test_hidden.py: |
        from maze import steps
        def test_results():
            assert steps(['SE']) == 1
            assert steps(['S#E', '...']) == 4
            assert steps(['S#E']) is None
            assert steps(['S#', '#E']) is None
            assert steps(['E...', '###.', 'S...']) == 8
    reference:
      maze.py: |
        def steps(rows):
            cells = {complex(x, y): cell for y, row in enumerate(rows) for x, cell in enumerate(row) if cell != "#"}
            front, moves = {place for place, cell in cells.items() if cell == "S"}, 0
            while front:
                if "E" in [cells.pop(place) for place in front]: return moves
                front, moves = {place + step for place in front for step in (1, -1, 1j, -1j)} & cells.keys(), moves + 1

  unique:
    kind: edge
    request: |
      Write `unique(items)` in `unique.py`. Return a list of the items without repeats, keeping the first of each.
      `items` is any iterable, and may hold lists and dicts. Two items are repeats only if they are equal and of the
      same type.
    tests:
      test_hidden.py: |
        from unique import unique
        def test_results():
            assert unique([3, 1, 3, 2, 1]) == [3, 1, 2]
            assert unique(iter([[1], {'a': 1}, [1], {'a': 1}])) == [[1], {'a': 1}]
            assert list(map(type, unique([1, True, 1.0, 1]))) == [int, bool, float]
            assert unique('') == []
    reference:
      unique.py: |
        def unique(items):
            seen = []
            for item in items:
                if (type(item), item) not in seen: seen.append((type(item), item))
            return [item for _, item in seen]

  coins:
    kind: edge
    request: |
      Write `fewest(amount, coins)` in `coins.py`: the fewest coins, each of the given positive values and usable any
      number of times, that add up to `amount`; None if none do. Amounts go up to 20000. A negative amount is a
      ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from coins import fewest
        def test_results():
            assert fewest(6, [1, 3, 4]) == 2
            assert fewest(0, []) == 0
            assert fewest(7, [2, 4]) is None
            assert fewest(20000, [1, 7]) == 2858
        @pytest.mark.parametrize("arguments", [(-1, [1])])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): fewest(*arguments)
    reference:
      coins.py: |
        def fewest(amount, coins):
            if amount < 0: raise ValueError(amount)
            best = {0: 0}
            for total in range(1, amount + 1):
                if ways := [best[total - coin] for coin in coins if total - coin in best]: best[total] = min(ways) + 1
            return best.get(amount)
