"""The C that the manual shows compiles, and does what its page says."""

from pages import ROOT, block_with, blocks
from test_manual_commands import write_models


def output_of(reader, program, **pieces):
    """Runs a program of around/, with each piece of the manual in the file that it includes."""
    for name, code in pieces.items():
        reader.write(f"{name}.inc", code)
    source = f'"$ROOT/tests/manual/around/{program}.c.in"'
    return reader.run(f"cc -Wall -Werror -I . -x c {source} -lconvkit-autograd -lconvkit; ./a.out")


def test_the_readmes_first_c_block_is_the_example():
    assert blocks("README.md", "c")[0] == (ROOT / "examples/forward.c").read_text()


def test_a_program_loads_a_tuning_and_lends_its_pool(reader):
    tuning, _, pool, options = blocks("docs/using.md", "c")
    reader.run("convkit tune small.csv -o model.tuning")
    printed = output_of(reader, "using", tuning=tuning, pool=pool, options=options)
    assert "chosen by the tuning" in printed
    assert printed.endswith("the pool was used, and c[0] = 512\n")


def test_a_program_runs_an_exported_model(reader):
    write_models(reader.folder)
    reader.write("main.c", block_with("docs/using.md", "c", "model_create"))
    reader.run("convkit export model.onnx -o my_conv")
    assert reader.run("cc -Wall -Werror main.c my_conv/model.c -lconvkit; ./a.out") == "y[0] = 0\n"


def test_the_network_example_prints_what_its_page_says(reader):
    reader.write("network.c", block_with("docs/networks.md", "c", "cvk_net_run"))
    printed = reader.run("cc -Wall -Werror network.c -lconvkit; ./a.out")
    assert printed == "conv + clamp\nmean\n9 0\n"


def test_the_autograd_examples_train_and_differentiate(reader):
    loop, graph, op = blocks("docs/autograd.md", "c")
    printed = output_of(reader, "autograd", loop=loop, graph=graph, op=op)
    # The loop prints its error, which is empty. The loss is 2 x w, at x = 3 and w = 2.
    assert printed == "\nloss 12, dw 6, and square's derivative is right\n"


def test_two_lines_make_a_plugin(reader):
    reader.write("plugin.inc", block_with("docs/plugins.md", "c", "cvk_plugin_v1"))
    printed = reader.run("""
        cc -Wall -Werror -I . -shared -fPIC -x c "$ROOT/tests/manual/around/plugin.c.in" -o mine.so
        convkit check in=1,out=1,size=1,kernel=1 --plugin mine.so --strategy mine""")
    assert "1 of 1 results are right" in printed
