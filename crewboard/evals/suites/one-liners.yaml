# One-line requests such as a newcomer types first. The tasks are model-written.
# They are held out: no prompt or threshold is developed on them.
tasks:
  initials:
    request: >-
      i need a function get_initials(name) in initials.py that takes someone's full name and gives back their initials
      in capitals, with no dots or spaces
    tests:
      test_hidden.py: |
        from initials import get_initials
        def test_full_names():
            assert get_initials("Ada Lovelace") == "AL"
            assert get_initials("Johann Sebastian Bach") == "JSB"
        def test_capitals():
            assert get_initials("grace hopper") == "GH"
            assert get_initials("ALAN TURING") == "AT"
        def test_one_name():
            assert get_initials("Plato") == "P"
        def test_extra_spaces():
            assert get_initials(" Marie  Curie ") == "MC"
    reference:
      initials.py: |
        def get_initials(name): return "".join(word[0].upper() for word in name.split())

  run-length:
    request: >-
      Write compress(text) in rle.py that does run-length encoding, so compress("aaabcc") returns "a3b1c2".
    tests:
      test_hidden.py: |
        from rle import compress
        def test_runs():
            assert compress("aaabcc") == "a3b1c2"
            assert compress("xyz") == "x1y1z1"
            assert compress("q") == "q1"
        def test_a_letter_that_comes_back():
            assert compress("aabaaa") == "a2b1a3"
        def test_a_long_run():
            assert compress("w" * 12) == "w12"
        def test_empty():
            assert compress("") == ""
    reference:
      rle.py: |
        from itertools import groupby
        def compress(text): return "".join(f"{letter}{len(list(run))}" for letter, run in groupby(text))

  ordinal:
    request: >-
      Can you make ordinal.py with a function ordinal(n) that adds the right English ending to a positive whole number?
      Like 22 becomes "22nd".
    tests:
      test_hidden.py: |
        from ordinal import ordinal
        def test_small_numbers():
            assert [ordinal(n) for n in (1, 2, 3)] == ["1st", "2nd", "3rd"]
            assert [ordinal(n) for n in (4, 9, 10)] == ["4th", "9th", "10th"]
        def test_teens():
            assert [ordinal(n) for n in (11, 12, 13, 14)] == ["11th", "12th", "13th", "14th"]
        def test_larger_numbers():
            assert [ordinal(n) for n in (20, 21, 22, 53)] == ["20th", "21st", "22nd", "53rd"]
            assert [ordinal(n) for n in (100, 101, 111, 212)] == ["100th", "101st", "111th", "212th"]
    reference:
      ordinal.py: |
        def ordinal(n):
            if 11 <= n % 100 <= 13: return f"{n}th"
            return str(n) + {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")

  overtime-pay:
    request: >-
      In payroll.py, write weekly_pay(hours, rate). Hours over 40 are paid at 1.5 times the hourly rate. Raise
      ValueError if hours or rate is negative.
    tests:
      test_hidden.py: |
        import pytest
        from payroll import weekly_pay
        def test_no_overtime():
            assert weekly_pay(12.5, 20) == pytest.approx(250)
            assert weekly_pay(40, 15) == pytest.approx(600)
            assert weekly_pay(0, 15) == 0
        def test_overtime():
            assert weekly_pay(41, 15) == pytest.approx(622.5)
            assert weekly_pay(50, 20) == pytest.approx(1100)
        def test_negative():
            with pytest.raises(ValueError): weekly_pay(-1, 15)
            with pytest.raises(ValueError): weekly_pay(10, -15)
    reference:
      payroll.py: |
        def weekly_pay(hours, rate):
            if hours < 0 or rate < 0: raise ValueError((hours, rate))
            return min(hours, 40) * rate + max(hours - 40, 0) * rate * 1.5

  chunks:
    request: >-
      split a list into a list of smaller lists of a given size, the last one can be shorter. call it
      chunk(items, size) and put it in chunks.py
    tests:
      test_hidden.py: |
        from chunks import chunk
        def test_even():
            assert chunk([4, 1, 4, 2, 9, 0], 3) == [[4, 1, 4], [2, 9, 0]]
            assert chunk(["a", "b"], 1) == [["a"], ["b"]]
        def test_a_shorter_last_one():
            assert chunk([1, 2, 3, 4, 5], 2) == [[1, 2], [3, 4], [5]]
            assert chunk([1, 2], 5) == [[1, 2]]
        def test_empty():
            assert chunk([], 3) == []
    reference:
      chunks.py: |
        def chunk(items, size): return [items[start : start + size] for start in range(0, len(items), size)]

  expense-totals:
    request: >-
      Create expenses.py with a function total_by_category(expenses) that takes a list of dicts with "category" and
      "amount" keys and returns a dict of the total for each category.
    tests:
      test_hidden.py: |
        import pytest
        from expenses import total_by_category
        def totals(*pairs): return total_by_category([{"category": name, "amount": amount} for name, amount in pairs])
        def test_one_each():
            assert totals(("food", 12), ("rent", 800)) == {"food": 12, "rent": 800}
        def test_repeated_categories():
            assert totals(("food", 12), ("bus", 3), ("food", 8)) == {"food": 20, "bus": 3}
            assert totals(("bus", 3), ("bus", 3), ("bus", 3)) == {"bus": 9}
        def test_decimals():
            assert totals(("tea", 2.5), ("tea", 1.25)) == pytest.approx({"tea": 3.75})
        def test_empty():
            assert totals() == {}
    reference:
      expenses.py: |
        def total_by_category(expenses):
            totals = {}
            for one in expenses: totals[one["category"]] = totals.get(one["category"], 0) + one["amount"]
            return totals

  age:
    request: >-
      Write a function calculate_age(birthday, today) in age.py. Both arguments are YYYY-MM-DD strings, and it returns
      how old the person is in whole years.
    tests:
      test_hidden.py: |
        from age import calculate_age
        def test_around_the_birthday():
            assert calculate_age("1990-06-15", "2020-06-14") == 29
            assert calculate_age("1990-06-15", "2020-06-15") == 30
            assert calculate_age("1990-06-15", "2020-06-16") == 30
        def test_other_months():
            assert calculate_age("1985-09-05", "2023-03-20") == 37
            assert calculate_age("1985-03-20", "2023-09-05") == 38
        def test_a_baby():
            assert calculate_age("2022-12-31", "2023-01-01") == 0
    reference:
      age.py: |
        from datetime import date
        def calculate_age(birthday, today):
            born, now = date.fromisoformat(birthday), date.fromisoformat(today)
            return now.year - born.year - ((now.month, now.day) < (born.month, born.day))

  hex-color:
    request: >-
      colors.py with hex_to_rgb(code) for six-digit hex colors, e.g. hex_to_rgb("#ff8000") == (255, 128, 0). The # is
      optional. Raise ValueError if the code isn't valid.
    tests:
      test_hidden.py: |
        import pytest
        from colors import hex_to_rgb
        def test_colors():
            assert hex_to_rgb("#ff8000") == (255, 128, 0)
            assert hex_to_rgb("#000000") == (0, 0, 0)
            assert hex_to_rgb("#1A2B3C") == (26, 43, 60)
        def test_without_the_hash():
            assert hex_to_rgb("0a64c8") == (10, 100, 200)
        def test_invalid():
            with pytest.raises(ValueError): hex_to_rgb("#12345")
            with pytest.raises(ValueError): hex_to_rgb("#1234567")
            with pytest.raises(ValueError): hex_to_rgb("#gg0000")
            with pytest.raises(ValueError): hex_to_rgb("")
    reference:
      colors.py: |
        import re
        def hex_to_rgb(code):
            if not re.fullmatch(r"#?[0-9a-fA-F]{6}", code): raise ValueError(code)
            return tuple(bytes.fromhex(code[-6:]))

  todo-list:
    request: >-
      make me a simple TodoList class in todo.py with add(title), complete(title) and pending(), which returns a list of
      the titles that aren't done yet, oldest first
    tests:
      test_hidden.py: |
        from todo import TodoList
        def filled(*titles):
            made = TodoList()
            for title in titles: made.add(title)
            return made
        def test_oldest_first():
            assert filled("wash", "cook", "shop").pending() == ["wash", "cook", "shop"]
        def test_completing():
            todo = filled("wash", "cook", "shop"); todo.complete("cook")
            assert todo.pending() == ["wash", "shop"]
            todo.complete("wash"); todo.complete("shop")
            assert todo.pending() == []
            todo.add("read")
            assert todo.pending() == ["read"]
        def test_a_new_list_is_empty():
            filled("wash")
            assert TodoList().pending() == []
    reference:
      todo.py: |
        class TodoList:
            def __init__(self): self.titles = []
            def add(self, title): self.titles.append(title)
            def complete(self, title): self.titles.remove(title)
            def pending(self): return list(self.titles)

  gradebook:
    request: >-
      Write a Gradebook class in gradebook.py: add_score(name, score), average(name), which is None for an unknown
      student, and best_student(), which returns the name with the highest average.
    tests:
      test_hidden.py: |
        import pytest
        from gradebook import Gradebook
        def filled(*scores):
            made = Gradebook()
            for name, score in scores: made.add_score(name, score)
            return made
        def test_averages():
            book = filled(("Ann", 80), ("Bob", 60), ("Ann", 85), ("Bob", 60), ("Bob", 90))
            assert book.average("Ann") == pytest.approx(82.5)
            assert book.average("Bob") == pytest.approx(70)
        def test_unknown_is_not_zero():
            book = filled(("Cy", 0))
            assert book.average("Cy") == 0
            assert book.average("Zoe") is None
        def test_best_student():
            book = filled(("Dan", 100), ("Dan", 50), ("Eve", 80), ("Fay", 70))
            assert book.best_student() == "Eve"
            book.add_score("Eve", 40)
            assert book.best_student() == "Dan"
    reference:
      gradebook.py: |
        from statistics import mean
        class Gradebook:
            def __init__(self): self.scores = {}
            def add_score(self, name, score): self.scores.setdefault(name, []).append(score)
            def average(self, name): return mean(self.scores[name]) if name in self.scores else None
            def best_student(self): return max(self.scores, key=self.average, default=None)

  playlist:
    request: >-
      I'd like a Playlist class in playlist.py with add(song) and next_song(), which loops: after adding "a" and "b",
      three calls return "a", "b", "a". It returns None if there are no songs.
    tests:
      test_hidden.py: |
        from playlist import Playlist
        def filled(*songs):
            made = Playlist()
            for song in songs: made.add(song)
            return made
        def play(playlist, times): return [playlist.next_song() for _ in range(times)]
        def test_it_loops():
            assert play(filled("a", "b"), 3) == ["a", "b", "a"]
            assert play(filled("z", "m", "q"), 7) == ["z", "m", "q", "z", "m", "q", "z"]
            assert play(filled("solo"), 3) == ["solo", "solo", "solo"]
        def test_empty_and_then_filled():
            playlist = Playlist()
            assert playlist.next_song() is None
            playlist.add("x"); playlist.add("y")
            assert play(playlist, 2) == ["x", "y"]
    reference:
      playlist.py: |
        class Playlist:
            def __init__(self): self.songs, self.position = [], 0
            def add(self, song): self.songs.append(song)
            def next_song(self):
                if not self.songs: return None
                if self.position == len(self.songs): self.position = 0
                self.position += 1
                return self.songs[self.position - 1]

  parking-lot:
    request: >-
      parking.py: class ParkingLot(capacity) with park(plate), leave(plate) and free_spaces() for how many are left.
      park returns True, or False if the lot is full or that car is already in it.
    tests:
      test_hidden.py: |
        from parking import ParkingLot
        def test_filling_up():
            lot = ParkingLot(2)
            assert lot.free_spaces() == 2
            assert [lot.park(plate) for plate in ("AB1", "CD2", "EF3")] == [True, True, False]
            assert lot.free_spaces() == 0
        def test_the_same_car_twice():
            lot = ParkingLot(3)
            assert [lot.park("GH4"), lot.park("GH4")] == [True, False]
            assert lot.free_spaces() == 2
        def test_leaving_and_coming_back():
            lot = ParkingLot(2); lot.park("JK5"); lot.park("LM6"); lot.leave("JK5")
            assert lot.free_spaces() == 1
            assert [lot.park("LM6"), lot.park("JK5")] == [False, True]
    reference:
      parking.py: |
        class ParkingLot:
            def __init__(self, capacity): self.capacity, self.plates = capacity, set()
            def free_spaces(self): return self.capacity - len(self.plates)
            def leave(self, plate): self.plates.discard(plate)
            def park(self, plate):
                if plate in self.plates or not self.free_spaces(): return False
                self.plates.add(plate)
                return True
