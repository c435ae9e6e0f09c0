tasks:
  slug:
    request: |
      Write `slugify(title)` in `slug.py`. Letters become lower case, each run of characters other than ASCII letters
      and digits becomes one hyphen, and there is no hyphen at either end.
      slugify('Hello, World') == 'hello-world'
    tests:
      test_hidden.py: |
        from slug import slugify
        def test_results():
            assert slugify('  A--b_c! ') == 'a-b-c'
            assert slugify('Top 10') == 'top-10'
            assert slugify('?!') == ''
            assert slugify('naïve') == 'na-ve'
    reference:
      slug.py: |
        import re
        def slugify(title): return re.sub("[^A-Za-z0-9]+", "-", title).strip("-").lower()

  word-counts:
    request: |
      Write `top_words(text, n)` in `words.py`. A word is a run of ASCII letters, taken in lower case. Return the n
      most frequent as a list of (word, count) tuples, most frequent first, with ties in alphabetical order.
    tests:
      test_hidden.py: |
        from words import top_words
        def test_results():
            assert top_words('b a B. c, a b', 2) == [('b', 3), ('a', 2)]
            assert top_words('z y x', 5) == [('x', 1), ('y', 1), ('z', 1)]
            assert top_words('12 34', 3) == []
            assert top_words('a', 0) == []
    reference:
      words.py: |
        import re
        from collections import Counter
        def top_words(text, n):
            counts = Counter(re.findall("[a-z]+", text.lower()))
            return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:n]

  duration:
    request: |
      Write `parse_duration(text)` in `duration.py`. The text is one or more of hours (`2h`), minutes (`30m`) and
      seconds (`5s`), as whole numbers, in that order and without spaces. Return the seconds. Anything else is a
      ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from duration import parse_duration
        def test_results():
            assert parse_duration('1h30m') == 5400
            assert parse_duration('90s') == 90
            assert parse_duration('2h5s') == 7205
            assert parse_duration('0m') == 0
        @pytest.mark.parametrize("arguments", [('',), ('5',), ('1m1h',), ('1h 5m',), ('-1s',), ('1h1h',)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): parse_duration(*arguments)
    reference:
      duration.py: |
        import re
        def parse_duration(text):
            match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?", text)
            if not text or not match: raise ValueError(text)
            return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1)))

  snake-case:
    kind: edge
    request: |
      Write `to_snake(name)` in `casing.py`, which turns camelCase or PascalCase into snake_case. A run of capitals is
      one word, except that its last capital starts a new word if a small letter follows. Digits stay with the word
      before.
      to_snake('parseHTTPResponse') == 'parse_http_response'
    tests:
      test_hidden.py: |
        from casing import to_snake
        def test_results():
            assert to_snake('UserID') == 'user_id'
            assert to_snake('utf8Decoder') == 'utf8_decoder'
            assert to_snake('already_snake') == 'already_snake'
            assert to_snake('ABc') == 'a_bc'
            assert to_snake('') == ''
    reference:
      casing.py: |
        import re
        def to_snake(name): return re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()

  csv-line:
    kind: edge
    request: |
      Write `split_fields(line)` in `fields.py`, which returns the comma-separated fields of one line. A field in
      double quotes may hold commas, and two double quotes in it stand for one. Spaces are kept. An empty line has one
      empty field. A quote that is never closed is a ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from fields import split_fields
        def test_results():
            assert split_fields('a, b,') == ['a', ' b', '']
            assert split_fields('"x,y",z') == ['x,y', 'z']
            assert split_fields('"say ""hi""",""') == ['say "hi"', '']
            assert split_fields('') == ['']
        @pytest.mark.parametrize("arguments", [('a,"b',)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): split_fields(*arguments)
    reference:
      fields.py: |
        import csv
        def split_fields(line):
            try: return next(csv.reader([line], strict=True)) or [""]
            except csv.Error as error: raise ValueError(line) from error

  truncate:
    kind: edge
    request: |
      Write `shorten(text, width)` in `shorten.py`. Text of at most `width` characters comes back unchanged. Otherwise
      return as many whole words from the start as fit in `width` together with a closing `...`, or only `...` if none
      fits. Words are separated by single spaces. A width under 3 is always a ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from shorten import shorten
        def test_results():
            assert shorten('one two three', 13) == 'one two three'
            assert shorten('one two three', 10) == 'one two...'
            assert shorten('one two three', 9) == 'one...'
            assert shorten('enormous', 5) == '...'
            assert shorten('', 3) == ''
        @pytest.mark.parametrize("arguments", [('a', 2)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): shorten(*arguments)
    reference:
      shorten.py: |
        def shorten(text, width):
            if width < 3: raise ValueError(width)
            if len(text) <= width: return text
            return text[: width - 2].rpartition(" ")[0] + "..."

  template:
    kind: edge
    request: |
      Write `render(text, values)` in `template.py`. Each `${name}` is replaced by `str(values[name])`, and `$$` by
      one `$`. What was put in is not scanned again. A name that is not in `values` is a ValueError. Any other `$`
      stays.
    tests:
      test_hidden.py: |
        import pytest
        from template import render
        def test_results():
            assert render('${a}+${b}', {'a': 1, 'b': None}) == '1+None'
            assert render('${a}', {'a': '${b}$$', 'b': 2}) == '${b}$$'
            assert render('$${a} $5', {'a': 1}) == '${a} $5'
            assert render('${a}', {'a': r'\1'}) == r'\1'
        @pytest.mark.parametrize("arguments", [('${x}', {})])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): render(*arguments)
    reference:
      template.py: |
        import re
        def render(text, values):
            def put(match):
                if match[1] is None: return "$"
                if match[1] not in values: raise ValueError(match[1])
                return str(values[match[1]])
            return re.sub(r"\$\$|\$\{(\w+)\}", put, text)

  versions:
    request: |
      Write `compare(a, b)` in `versions.py` for versions made of whole numbers and dots. Return -1 if a is older, 1
      if it is newer, 0 if they are equal. Missing parts count as 0. Anything that is not such a version is a
      ValueError.
      compare('1.10', '1.9') == 1
    tests:
      test_hidden.py: |
        import pytest
        from versions import compare
        def test_results():
            assert compare('1.0', '1') == 0
            assert compare('1.2', '1.2.1') == -1
            assert compare('2', '1.99.99') == 1
            assert compare('01.1', '1.01') == 0
        @pytest.mark.parametrize("arguments", [('1..2', '1'), ('1', 'v1'), ('', '1'), ('1.-1', '1')])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): compare(*arguments)
    reference:
      versions.py: |
        import re
        from itertools import zip_longest
        def compare(a, b):
            if not all(re.fullmatch(r"\d+(\.\d+)*", one) for one in (a, b)): raise ValueError((a, b))
            for x, y in zip_longest(map(int, a.split(".")), map(int, b.split(".")), fillvalue=0):
                if x != y: return 1 if x > y else -1
            return 0

  paths:
    kind: edge
    request: |
      Write `normalize(path)` in `paths.py` for absolute POSIX paths. Remove `.` parts, repeated slashes and a closing
      slash, and resolve `..`. A relative path, or a `..` that would climb above the root, is a ValueError.
    tests:
      test_hidden.py: |
        import pytest
        from paths import normalize
        def test_results():
            assert normalize('/a/./b//c/') == '/a/b/c'
            assert normalize('/a/b/../..') == '/'
            assert normalize('//a') == '/a'
            assert normalize('/a/.../..b') == '/a/.../..b'
        @pytest.mark.parametrize("arguments", [('a/b',), ('/..',), ('/a/../../a',), ('',)])
        def test_bad_input(arguments):
            with pytest.raises(ValueError): normalize(*arguments)
    reference:
      paths.py: |
        def normalize(path):
            if not path.startswith("/"): raise ValueError(path)
            parts = []
            for part in path.split("/"):
                if part == "..":
                    if not parts: raise ValueError(path)
                    parts.pop()
                elif part not in ("", "."): parts.append(part)
            return "/" + "/".join(parts)

  page-ranges:
    request: |
      Write `describe(pages)` in `pages.py`. Given positive page numbers in any order, perhaps repeated, return them
      in rising order, separated by commas, with each run of three or more written as first-last.
      describe([5, 1, 2, 3]) == '1-3,5'
    tests:
      test_hidden.py: |
        from pages import describe
        def test_results():
            assert describe([]) == ''
            assert describe([2, 1]) == '1,2'
            assert describe([7, 8, 8, 9, 10, 12, 13]) == '7-10,12,13'
            assert describe([4]) == '4'
    reference:
      pages.py: |
        from itertools import groupby
        def describe(pages):
            parts = []
            for _, group in groupby(enumerate(sorted(set(pages))), lambda pair: pair[1] - pair[0]):
                run = [str(page) for _, page in group]
                parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
            return ",".join(parts)

  ipv4:
    kind: edge
    request: |
      Write `is_ipv4(text)` in `ipv4.py`. It returns True only for exactly four numbers from 0 to 255, in ASCII digits
      and without leading zeros, joined by dots, with nothing before or after.
    tests:
      test_hidden.py: |
        from ipv4 import is_ipv4
        def test_results():
            assert all(map(is_ipv4, ['0.0.0.0', '255.255.255.255', '192.0.2.10']))
            assert not any(map(is_ipv4, ['', '1.2.3', '1.2.3.4.5', '1.2.3.256', '1.2.3.04', '1.2.3.+4', '1.2..4']))
            assert not any(map(is_ipv4, ['1.2.3.4\n', ' 1.2.3.4', '1.2.3.\u0664']))
    reference:
      ipv4.py: |
        def is_ipv4(text):
            parts = text.split(".")
            return len(parts) == 4 and set(parts) <= {str(number) for number in range(256)}
