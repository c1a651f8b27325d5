"""The course as Markdown, for a code host: README.md, a file for each lesson, and the figures."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from convkit_lessons import document
from convkit_lessons.document import Block, Chapter, Diagram, Figure, Heading, Table
from convkit_lessons.findings import Quote
from convkit_lessons.pictures import Picture
from convkit_plots import seal

FIRST_LINE = f"<!-- Written by `convkit lesson --markdown`. {seal.blank('course')} -->"


def files(chapters: Sequence[Chapter], pictures: dict[str, Picture]) -> dict[str, bytes]:
    contents = (
        _wrapped(f"{number}. **[{c.question}]({c.name}.md)** {c.answer}", " " * len(f"{number}. "))
        for number, c in enumerate(chapters, 1)
    )
    opening = [*document.preface(chapters), *document.warnings(chapters)]
    opening.append("For the same course with your own CPU's figures, run `./run lesson`.")
    made = {"README.md": _file(document.TITLE, [*map(_wrapped, opening), "\n".join(contents)])}
    for chapter, following in zip(chapters, [*chapters[1:], None], strict=True):
        onward = f" · Next: [{following.question}]({following.name}.md)" if following else ""
        parts = [*_chapter(chapter), f"[All lessons](README.md){onward}"]
        made[f"{chapter.name}.md"] = _file(chapter.question, parts)
        made |= {f"{b.name}.svg": b.svg for b in chapter.body if isinstance(b, Diagram)}
    return made | {f"{name}.svg": picture.wide for name, picture in pictures.items()}


def _file(title: str, parts: Iterable[str]) -> bytes:
    return ("\n\n".join([FIRST_LINE, f"# {title}", *filter(None, parts)]) + "\n").encode()


def _wrapped(text: str, indent: str = "") -> str:
    """No line may begin with what Markdown would take for a list, a heading or a quotation."""
    glued = re.sub(r" (?=[-+*>#=]+ |\d+[.)]( |$))", "\0", text)
    lines = textwrap.fill(
        glued, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return lines.replace("\0", " ")


def _chapter(chapter: Chapter) -> list[str]:
    notes, lesson = [_wrapped(f"> {note}", "> ") for note in chapter.notes], chapter.lesson
    if not lesson:
        return notes
    return [
        _wrapped(lesson.answer),
        *notes,
        *(_block(chapter, block) for block in lesson.body),
        "## What to do",
        "\n".join(_wrapped(f"- {advice}", "  ") for advice in lesson.advice),
        "## Try it",
        _wrapped(lesson.variation),
        f"```sh\n{lesson.command}\n```",
        _wrapped(document.puzzle_line(lesson)),
    ]


def _block(chapter: Chapter, block: Block) -> str:
    match block:
        case str():
            return _wrapped(block)
        case Heading():
            return f"## {block.text}"
        case Quote():
            return "\n".join(["```c", f"// {block.file}", *block.lines, "```"])
        case Diagram():
            return f"![{block.title}]({block.name}.svg)"
        case Table():
            rule = ["---", *["--:"] * (len(block.header) - 1)]
            return "\n".join(f"| {' | '.join(row)} |" for row in (block.header, rule, *block.rows))
        case Figure():
            return f"![{block.title}]({chapter.file_stem(block)}.svg)\n\n{_wrapped(block.reading)}"
