"""A clone of a real project, with its bare runner and its runner's usual selector."""

from __future__ import annotations

import ast
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness import ENVIRONMENT

OPENS_A_FUNCTION = re.compile(r"^(export )?(async )?function .*\{$")


class Function(NamedTuple):
    file: str
    # Of its first statement.
    line: int
    indent: int


class RealProject:
    def __init__(self, root: str, sources: str) -> None:
        self.root = Path(root).resolve()
        self.sources = sources
        self.is_python = (self.root / ".venv").exists()

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.root, text=True)

    def run(self, *command: str) -> bool:
        done = subprocess.run(
            command, cwd=self.root, env=ENVIRONMENT, capture_output=True, timeout=300
        )
        return done.returncode == 0

    def run_bare(self) -> bool:
        if self.is_python:
            return self.run(".venv/bin/python", "-m", "pytest", "-q")
        return self.run("node_modules/.bin/vitest", "run")

    def run_peer(self, changed: list[str]) -> None:
        if self.is_python:
            data = f"TESTMON_DATAFILE={self.root}/.git/testmon"
            self.run(
                "env",
                data,
                ".venv/bin/python",
                "-m",
                "pytest",
                "-q",
                "--testmon-forceselect",
                "--testmon",
            )
        elif changed:
            self.run("node_modules/.bin/vitest", "related", "--run", *changed)

    def source_files(self) -> list[str]:
        files = self.git("ls-files", self.sources).split()
        return [file for file in files if not re.search(r"\.(spec|test|bench|d)\.", file)]

    def source_commits(self, count: int) -> list[str]:
        """The newest that change a source file, oldest first."""
        newest = f"--max-count={count}"
        return self.git(
            "rev-list", "--first-parent", "--reverse", newest, "HEAD", "--", self.sources
        ).split()

    def functions(self) -> list[Function]:
        return [function for file in self.source_files() for function in self.functions_in(file)]

    def functions_in(self, file: str) -> Iterator[Function]:
        text = (self.root / file).read_text()
        if not self.is_python:
            for number, line in enumerate(text.splitlines(), 2):
                if OPENS_A_FUNCTION.match(line):
                    yield Function(file, number, 2)
            return
        lines = text.splitlines()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef):
                for first in node.body[1 if ast.get_docstring(node) else 0 :][:1]:
                    starts_its_line = not lines[first.lineno - 1][: first.col_offset].strip()
                    if starts_its_line and not getattr(first, "decorator_list", None):
                        yield Function(file, first.lineno, first.col_offset)

    @contextmanager
    def replaced(self, file: str, lines: list[str]) -> Iterator[None]:
        original = (self.root / file).read_text()
        (self.root / file).write_text("".join(lines))
        try:
            yield
        finally:
            (self.root / file).write_text(original)

    @contextmanager
    def edited(self, function: Function, raises: bool) -> Iterator[None]:
        harmless, raising = (
            ("_edited = 1", "raise KeyError") if self.is_python else ("void 0;", "throw Error();")
        )
        lines = (self.root / function.file).read_text().splitlines(keepends=True)
        lines.insert(
            function.line - 1, f"{' ' * function.indent}{raising if raises else harmless}\n"
        )
        with self.replaced(function.file, lines):
            yield

    @contextmanager
    def restored(self) -> Iterator[None]:
        head = self.git("rev-parse", "HEAD").strip()
        try:
            yield
        finally:
            self.git("checkout", "--quiet", "--force", head)
