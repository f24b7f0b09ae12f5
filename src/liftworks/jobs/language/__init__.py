"""The job language: Python's syntax, read against an allow-list and never executed. docs/jobs.md is its manual.

`syntax` admits a text, and `compiler` turns it into a `program`, which splits into one part for each party.
`explanations` puts a program into plain words, and `source_writer` goes the other way, from plans to a text.
Each kind of plan is a step of the language by its own declarations, so nothing here names one.
"""

from liftworks.jobs.language.compiler import compile_program
from liftworks.jobs.language.explanations import explain
from liftworks.jobs.language.program import Program
from liftworks.jobs.language.syntax import ProgramError, read_source

__all__ = ["Program", "ProgramError", "compile_program", "explain", "read_source"]
