# x86-64, for probes.awk. The result is the last operand.

function decode(op, count,    i, all, memory, number) {
  if (op ~ /^(j|call)/) {
    if (op ~ /^j/ && op !~ /^jmp/) kind = "BRANCH"
    target = operand[1]
    return
  }
  for (i = 1; i <= count; i++) {
    all = all " " operand[i]
    if (operand[i] ~ /\(/) memory = i
    if (operand[i] !~ /^%[xyz]mm/) continue
    number = substr(operand[i], 5) + 0
    if (i == count) sets = number
    # An FMA adds to its result, as all arithmetic did before AVX. A xor clears it.
    if (op !~ /xor/ && (i < count || op ~ /^(vfn?m|add|sub|mul)/)) reads = reads " " number
  }
  if (all ~ /mm/) lanes = op ~ /s[sd]$/ && op !~ /broadcast/ ? 1 : all ~ /zmm/ ? 16 : all ~ /ymm/ ? 8 : 4

  if (op ~ /^(i?div[bwlq]?|v?div[sp][sd])$/) kind = "DIVISION"
  else if (op ~ /^v?(add|sub|mul|fn?m[a-z]+[0-9]+|round|rndscale|cvt[sp]s2)[sp]d$/) kind = "IN_DOUBLE"
  else if (op ~ /^v?(add|sub|fn?m[a-z]+[0-9]+)[sp]s$/) kind = "ADDITION"

  if (!memory || op ~ /^(lea|nop|prefetch|rep)/ || operand[memory] ~ /%rip|%[fg]s:/) return
  address = operand[memory]
  writes = memory == count && op ~ /mov|extr|scatter/
  if (op ~ /ss$|insertps|extractps|(mov|insr|extr|broadcast)d$/ || address ~ /1to/) floats = 1
  else if (op ~ /q$|sd$|mov[lh]p/) floats = 2
  else floats = lanes ? lanes : 1
  sub(/[{].*/, "", address)
  if (sub(/,%[xyz]mm.*/, ")", address)) kind = "GATHER"
  if (address ~ /\(\)/) address = ""
}

# Moves and lea leave the flags alone.
function probe(place,    spare) {
  spare = (is_apple ? "_" : "") "probe_spare(%rip)"
  print "\tmovq %rax, " spare
  if (address != "") {
    print "\tleaq " address ", %rax"
    print "\tmovq %rax, 8+" spare
    print "\tmovq " place "+8(%rip), %rax\n\tmovq %rax, " place "+16(%rip)"
    print "\tmovq 8+" spare ", %rax\n\tmovq %rax, " place "+8(%rip)"
  }
  print "\tmovq " place "(%rip), %rax\n\tleaq 1(%rax), %rax\n\tmovq %rax, " place "(%rip)"
  print "\tmovq " spare ", %rax"
}
