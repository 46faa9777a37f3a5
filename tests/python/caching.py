"""When `load` compiles, and how it fails."""

import multiprocessing
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import sluice

SOURCE = (
    '\ufeffuse "lib.pipe";\r\nimport "outer.h";\r\nconst own = 1;\r\n'
    "pipeline p(out v: i32) { v = own + used + NESTED + linked(); }\r\n"
)


class Caching(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(suffix=" é'$x")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.source = self.folder / "a b.pipe"

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text, newline="")

    def value_and_builds(self, path=None, **options):
        with mock.patch("subprocess.run", wraps=subprocess.run) as run:
            return sluice.load(path or self.source, **options).p(), run.call_count

    def test_it_compiles_when_any_content_changes_and_only_then(self):
        self.write("a b.pipe", SOURCE)
        self.write("include/lib.pipe", "const used = 10;")
        self.write("outer.h", '#include "inner.h"\nint linked(void);')
        self.write("include/inner.h", "#define NESTED 100")
        self.write("linked.c", '#include "value.h"\nint linked(void) { return VALUE; }')
        self.write("value.h", "#define VALUE 1000")
        options = {"include": self.folder / "include", "link": [self.folder / "linked.c"]}
        self.assertEqual(self.value_and_builds(**options), (1111, 1))
        first = sluice.load(self.source, **options)
        for name, text, expected in (
            ("a b.pipe", SOURCE, (1111, 0)),
            ("include/inner.h", "#define NESTED 200", (1211, 1)),
            ("include/inner.h", "#define NESTED 100", (1111, 0)),
            # Each of these two hides the one in the other folder.
            ("lib.pipe", "const used = 20;", (1121, 1)),
            ("inner.h", "#define NESTED 300", (1321, 1)),
            ("value.h", "#define VALUE 2000", (2321, 1)),
            ("a b.pipe", SOURCE.replace("= 1;", "= 2;"), (2322, 1)),
        ):
            self.write(name, text)
            self.assertEqual(self.value_and_builds(**options), expected, name)
        self.assertEqual(self.value_and_builds(defines={"own": 3}, **options), (2323, 1))
        self.assertEqual(first.p(), 1111)
        self.assertRaisesRegex(sluice.CompileError, "has changed", first.explain)
        with self.assertRaisesRegex(sluice.CompileError, "undefined reference to .linked"):
            sluice.load(self.source, include=options["include"])

    def test_processes_build_at_once_and_share_the_result(self):
        for name in "a b.pipe", "moved/a b.pipe":
            self.write(name, "pipeline p(out v: i32) { v = 5; }")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            loaded = pool.map(sluice.load, [self.source] * 2, chunksize=1)
        self.assertEqual([module.p() for module in loaded], [5, 5])
        self.assertEqual(self.value_and_builds(self.folder / "moved/a b.pipe"), (5, 0))

    def test_a_file_that_is_saved_during_the_build_is_not_kept(self):
        self.write("a b.pipe", 'use "lib.pipe"; pipeline p(out v: i32) { v = used; }')
        self.write("lib.pipe", "const used = 1;")

        def build_and_save(*arguments, run=subprocess.run, **options):
            done = run(*arguments, **options)
            self.write("lib.pipe", "const used = 2;")
            return done

        with mock.patch("subprocess.run", build_and_save):
            self.assertEqual(sluice.load(self.source).p(), 1)
        self.assertEqual(self.value_and_builds(), (2, 1))

    def test_a_cache_that_cannot_be_written_costs_only_time(self):
        self.write("a b.pipe", "pipeline p(out v: i32) { v = 6; }")
        with mock.patch("sluice._cache._folder", lambda: self.source / "cache"):
            self.assertEqual(self.value_and_builds(), (6, 1))

    def test_each_failure_has_the_compilers_message(self):
        with self.assertRaisesRegex(sluice.CompileError, "a b.pipe: error: cannot read"):
            sluice.load(self.source)
        self.write("a b.pipe", "pipeline p(out v: i32) {\n  v = w;\n}")
        with self.assertRaisesRegex(
            sluice.CompileError, r"a b.pipe:2:7: error: .*\[unknown-name\]"
        ):
            sluice.load(self.source)
        self.write("a b.pipe", "pipeline p(out v: i32) { v = 7; }")
        with mock.patch.dict(os.environ, CC="no-such-cc"):
            self.assertRaisesRegex(sluice.MissingToolError, "install gcc", sluice.load, self.source)
        self.assertRaisesRegex(sluice.ArgumentError, "not 'hvx'", sluice.load, self.source, "hvx")
