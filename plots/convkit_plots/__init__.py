"""Result files in, figures and one HTML page out.

reader turns files into the records of results, and shards joins those of one study. totals, sweeps,
attention, findings and cautions work out what they show. Each module in figures draws on a sheet,
and pictures runs them all. page lays everything out, and report writes the folder, by the
rule in ownership.
"""
