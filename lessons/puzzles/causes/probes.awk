# Puts probes into the compiler's assembly, so that one call tells how often each instruction ran,
# and where it read or wrote. This is the code that was timed, whatever the compiler made of the C.
#
#   awk -v name=NAME -v table=FILE.c -f x86.awk -f probes.awk FILE.s >probed.s
#
# FILE.c then defines the `listing` NAME of causes.h. x86.awk and arm.awk each define:
#
#   decode(op, count)   looks at operand[1..count], and sets what an `instruction` holds: kind,
#                       lanes, floats and writes. It also sets `address`, if memory is touched;
#                       `target`, the label of a branch or a call; and `reads` and `sets`, the
#                       numbers of the vector registers that go in and come out.
#   probe(place)        prints code that updates the probe at that place, and changes nothing else.

BEGIN { n = 0; probes = 0; line = 0; starts_run = 1; PROBE_BYTES = 24 }

/^[ \t]*\.section[ \t]+__TEXT/ { is_apple = 1 }
$1 == ".file" && /\.h"/ { is_header[$2] = 1 }
$1 == ".loc" && $3 > 0 && !($2 in is_header) { line = $3 }

/^[A-Za-z_.][A-Za-z0-9_.$]*:/ {
  label = substr($1, 1, index($1, ":") - 1)
  position[label] = n
  # Labels for the debugger are many, and nothing jumps to them.
  if (label !~ /^\.?L(V|BB[0-9]+$|BE|BI|tmp)/) starts_run = 1
}

# Splits at the commas that are not within brackets.
function split_operands(text,    i, c, depth, count) {
  count = text != ""
  operand[1] = ""
  for (i = 1; i <= length(text); i++) {
    c = substr(text, i, 1)
    depth += (index("([{", c) > 0) - (index(")]}", c) > 0)
    if (c == "," && !depth) operand[++count] = ""
    else if (c != " " && c != "\t" || depth) operand[count] = operand[count] c
  }
  return count
}

# How many of a loop's additions can be under way at once: their number, over the length of the
# longest chain in which each needs the one before. It is 0 if no chain runs from turn to turn.
function independent_sums(first, last,    turn, i, j, depth, from, deepest, longest, at, additions) {
  for (turn = 1; turn <= 6; turn++) {
    for (i = first; i <= last; i++) {
      deepest = 0
      for (j = split(reads_of[i], from, " "); j > 0; j--)
        if (depth[from[j]] > deepest) deepest = depth[from[j]]
      deepest += kind_of[i] == "ADDITION"
      if (sets_of[i] != "") depth[sets_of[i]] = deepest
      if (deepest > longest) longest = deepest
      additions += kind_of[i] == "ADDITION"
    }
    at[turn] = longest
  }
  return at[6] > at[2] ? (additions / 6) / ((at[6] - at[2]) / 4) : 0
}

/^[ \t]+[a-z]/ {
  text = $0
  sub(/^[ \t]+[^ \t]+[ \t]*/, "", text)
  sub(/[ \t]*(#[# ]|\/\/|;).*/, "", text)
  kind = "OTHER"; lanes = floats = writes = 0; address = target = reads = sets = ""
  decode($1, split_operands(text))

  # Instructions that always run together share a probe, unless they need one for an address.
  if (starts_run || address != "") probe((is_apple ? "_" : "") name "_probes+" PROBE_BYTES * probes++)
  starts_run = target != ""
  kind_of[n] = kind; target_of[n] = target; reads_of[n] = reads; sets_of[n] = sets
  record[n] = sprintf("%s_probes + %d, %d, %d, %d, %d", name, probes - 1, line, lanes,
                      address == "" ? 0 : floats, writes)
  if (kind == "BRANCH" && target in position && position[target] >= last_loop_end) {
    sums = independent_sums(position[target], n)
    for (i = position[target]; i <= n; i++) { sums_of[i] = sums; loop_of[i] = n }
    last_loop_end = n + 1
  }
  n++
}

{ print }

END {
  print "#include \"lessons/puzzles/causes/causes.h\"" >table
  printf "probe %s_probes[%d];\nstatic const instruction list[] = {\n", name, probes >table
  for (i = 0; i < n; i++) {
    # Only a call out of this file hides its cost. A jump there is one too.
    leaves = target_of[i] ~ /^[A-Za-z_]/ && !(target_of[i] in position)
    callee = leaves ? substr(target_of[i], 1 + is_apple) : ""
    sub(/@.*/, "", callee)
    kind = leaves ? "CALL" : kind_of[i]
    printf "{%s, %s, %d, %g, \"%s\"},\n", record[i], kind, loop_of[i], sums_of[i], callee >table
  }
  printf "};\nconst listing %s = {list, %d};\n", name, n >table
}
