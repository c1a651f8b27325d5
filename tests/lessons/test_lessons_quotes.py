"""The code and the names that the lessons show: in the templates, in the published copy, and beside
findings that another version of convkit measured."""

import re

import pytest
from written import ROOT, SOURCE, blocks_of_c, sample, titles, written

from convkit_lessons import prose
from convkit_lessons.chapter import TEMPLATES
from convkit_lessons.quotes import NOT_MEASURED, BadQuote, Quote
from embed_quotes import definition, quotes_of, refreshed

NAMES = sorted(TEMPLATES)
PUBLISHED = ROOT / "docs/lessons"
APPENDIX = "\n\n## The code that ran\n"
NOTE = re.compile(r"> Another version of convkit measured these times.*\n.*\n\n")
OF_PYTORCH = re.compile(
    r"(torch|nn|model|loss|DataLoader|num_workers|channels_last|requires_grad|add_|relu_)\b"
)
RELEASED = "gemm conv roofline fusion winograd layout threads backward autograd tiling loading"


def test_a_quote_is_one_whole_definition_with_its_comment():
    source = "int f(int);\n\n// g.\nint g(void) { return f(1); }\n\n"
    source += "int f(int a,\n  int b) {\n  {\n  }\n}\n"
    assert definition(source, "g") == ["// g.", "int g(void) { return f(1); }"]
    assert definition(source, "f") == ["int f(int a,", "  int b) {", "  {", "  }", "}"]
    assert definition(source, "h") == []


def test_a_quote_may_be_a_struct_or_the_opening_comment():
    source = (
        "// All.\n\ntypedef struct {\n  int a;\n} s;\n// t.\ntypedef struct {\n\n  s b;\n} t;\n"
    )
    assert definition(source, "t") == ["// t.", "typedef struct {", "", "  s b;", "} t;"]
    assert definition(source, "") == ["// All."] and definition("int a;\n// No.\n", "") == []


def test_a_part_ends_as_far_indented_as_it_begins():
    quote = Quote("a.c:f", ["f() {", "  for (;;) {", "    if (a) {", "    }", "  }", "}"])
    assert quote.markdown("for", "}") == "```c\n// a.c\nfor (;;) {\n  if (a) {\n  }\n}\n```"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('"cli/main.c:advance_cursor"', "quotes cli/main.c:advance_cursor, which does not exist"),
        ('"cli/gone.c:main"', "quotes cli/gone.c:main, which does not exist"),
        ('"cli/main.c:main", "goto", "}"', 'has 0 parts from "goto" to "}"'),
        ('"cli/main.c:main", "int main", "goto"', 'has 0 parts from "int main" to "goto"'),
    ],
)
def test_the_build_refuses_a_missing_function_or_marker(tmp_path, call, message):
    (tmp_path / "new.md").write_text(f"{{{{ quote({call}) }}}}")
    with pytest.raises(BadQuote, match=message):
        quotes_of(tmp_path / "new.md")


def test_a_marker_that_fits_twice_is_refused():
    with pytest.raises(BadQuote, match="has 2 parts"):
        Quote("a.c:f", ["if (a) {", "}", "if (b) {", "}"]).markdown("if", "}")


@pytest.mark.parametrize("name", NAMES)
def test_the_published_quotes_are_those_of_the_source(name):
    page = (PUBLISHED / f"{name}.md").read_text()
    assert page == refreshed(page, TEMPLATES[name]), "run lessons/embed_quotes.py --refresh"


def test_refreshing_replaces_a_stale_quote_and_marks_it_alone():
    page = written(sample("gemm") | {"quotes": SOURCE["gemm"]}).text
    fresh = refreshed(page.replace("float sum = 0;", "advance_cursor();"), TEMPLATES["gemm"])
    assert fresh.count(NOT_MEASURED) == 1 and blocks_of_c(fresh)[0][1] == NOT_MEASURED
    assert fresh.replace(f"{NOT_MEASURED}\n", "") == page
    assert refreshed(fresh, TEMPLATES["gemm"]) == fresh
    with pytest.raises(BadQuote, match="gained or lost a quote"):
        refreshed(page.replace("```c", "```", 1), TEMPLATES["gemm"])


@pytest.fixture(scope="module")
def names_in_code():
    """Every word of the product's C, but not of its comments."""
    folders = "include core gemm im2col winograd conv net autograd bench cli lessons python"
    files = [path for folder in folders.split() for path in (ROOT / folder).rglob("*.[ch]")]
    code = "\n".join(f"{path.relative_to(ROOT)}\n{path.read_text()}" for path in files)
    return set(re.findall(r"\w+", re.sub("//.*", "", code)))


def unknown_names(markdown, known):
    blocks = prose.parser().parse(re.sub(r"(?s){{.*?}}|{%.*?%}", "0", markdown))
    for token in (token for block in blocks for token in block.children or ()):
        for path in re.findall(r"\b[a-z]\w*/[\w/]*(?:\.\w+|(?<=/)(?!\w))", token.content):
            if not (ROOT / path).exists():
                yield path
        if token.type == "code_inline" and not OF_PYTORCH.match(token.content):
            yield from set(re.findall(r"\b[A-Za-z_]\w*", token.content)) - known


@pytest.mark.parametrize("name", NAMES)
def test_every_name_and_path_in_the_prose_exists(name, names_in_code):
    for page in (TEMPLATES[name], PUBLISHED / f"{name}.md"):
        assert list(unknown_names(page.read_text(), names_in_code)) == [], page


def test_a_name_or_a_path_that_is_gone_is_noticed(names_in_code):
    text = "`cvk_sgemm` in `cli/main.c` calls `advance_cursor(x)`, of cli/gone.c and gone/."
    assert list(unknown_names(text, names_in_code)) == ["advance_cursor", "cli/gone.c", "gone/"]


@pytest.mark.parametrize("name", NAMES)
def test_findings_of_this_version_need_no_mark(name):
    text = written(sample(name) | {"quotes": SOURCE[name]}).text
    assert NOT_MEASURED not in text and APPENDIX not in text and not NOTE.search(text)


@pytest.mark.parametrize("name", RELEASED.split())
def test_the_releases_findings_keep_all_their_code_and_are_given_no_other(name):
    content = sample(name)
    assert content["convkit_version"] == "0.1.0" and "seal" not in content  # as it wrote them
    saved = ["".join(quote["lines"]) for quote in content["quotes"]]

    def bare(code):
        return re.sub(r"ISA|[\s()]", "", code)

    blocks = blocks_of_c(written(content).text)
    unmarked = [bare("".join(lines[1:])) for lines in blocks if NOT_MEASURED not in lines]
    assert all(any(code in bare(function) for function in saved) for code in unmarked)
    assert all(any(code in bare(function) for code in unmarked) for function in saved)


@pytest.mark.parametrize("name", NAMES)
def test_findings_render_whole_after_every_function_has_been_renamed(name):
    old = [
        {"place": f"old/{i}.c:gone_{i}", "lines": [f"void gone_{i}(void) {{}}"]} for i in range(3)
    ]
    current, content = sample(name) | {"quotes": SOURCE[name]}, sample(name) | {"quotes": old}
    lesson, _, appendix = written(content).text.partition(APPENDIX)
    assert all(lines[1] == NOT_MEASURED for lines in blocks_of_c(lesson))
    assert NOTE.subn("", lesson.replace(f"{NOT_MEASURED}\n", "")) == (written(current).text, 1)
    assert blocks_of_c(appendix) == [[f"// old/{i}.c", *old[i]["lines"]] for i in range(3)]
    assert titles(content) == titles(current)


def test_a_function_that_kept_its_name_and_changed_its_code_is_marked():
    first, *rest = SOURCE["gemm"]
    old = first | {"lines": [line.replace("sum", "total") for line in first["lines"]]}
    blocks = blocks_of_c(written(sample("gemm") | {"quotes": [old, *rest]}).text)
    assert [NOT_MEASURED in lines for lines in blocks] == [True] + [False] * (len(blocks) - 1)
    assert "      float total = 0;" in blocks[-1]
