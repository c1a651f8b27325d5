from mock_machine import ROOT


def test_the_readmes_first_c_block_is_the_example():
    block = (ROOT / "README.md").read_text().split("```c\n", 1)[1].split("```", 1)[0]
    assert block == (ROOT / "examples/forward.c").read_text()
