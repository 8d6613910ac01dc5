# Adds up the lines "tally: ROUTE ACCIDENT VOLUME NAME=COUNT..." as Markdown
# tables. Fails if a route loses a write, takes exit() worse than its control
# does, or misses a stage in its power cuts.

BEGIN {
  title["rocksdb_stock"] = "RocksDB, stock"
  title["rocksdb_plugin"] = "RocksDB, plugin"
  title["rocksdb_preload"] = "RocksDB, preload"
  title["leveldb_stock"] = "LevelDB, stock"
  title["leveldb_plugin"] = "LevelDB, Env"
  title["leveldb_preload"] = "LevelDB, preload"
  title["power_cut"] = "Power cut"
  title["failing_disk"] = "`EIO`, then a cut"
  title["sigkill"] = "`SIGKILL`"
  title["exit"] = "`exit` in a handler"
  title["immediate_exit"] = "`_exit` in a handler"
  stages = "opened skipped linked exchanged moved fed repadded switching forked"
  births = "born born_empty half_ready outgrown read_empty read_later"
  # LevelDB closes the old WAL at a switch, and has no checkpoints.
  rocksdb_births = "old_padding born_tracked copied_empty copied_later"
  # In fewer, chance may miss a stage.
  min_telling_rounds = 500
  min_birth_rounds = 1000
  modes["rocksdb"] = "point_in_time tolerate_tail absolute skip_any"
  modes["leveldb"] = "lenient paranoid"
}

$1 == "tally:" {
  row = $2 SUBSEP $3
  if (!((row, "rounds") in count)) rows[++row_count] = row
  for (i = 5; i <= NF; ++i) {
    split($i, pair, "=")
    count[row, pair[1]] += pair[2]
    total[$2 ~ /stock/ ? "stock" : "prewal", pair[1]] += pair[2]
  }
}

function grouped(number) {
  if (number < 1000) return number + 0
  return grouped(int(number / 1000)) sprintf(",%03d", number % 1000)
}

function heading(row,  part) {
  split(row, part, SUBSEP)
  return "| " title[part[2]] " | " title[part[1]] " |"
}

function cells(row, names,  name, n, i, text) {
  n = split(names, name, " ")
  for (i = 1; i <= n; ++i) text = text " " grouped(count[row, name[i]]) " |"
  return text
}

# The count in each of the engine's modes.
function by_mode(row, way, what,  mode, n, i, sum, value, text) {
  n = split(modes[substr(row, 1, 7)], mode, " ")
  for (i = 1; i <= n; ++i) {
    sum += value = count[row, way "." mode[i] "." what]
    text = text (i > 1 ? " / " : "") grouped(value)
  }
  return " " (sum > 0 ? text : 0) " |"
}

function by_way(row, what) {
  return by_mode(row, "with_prewal", what) by_mode(row, "without_prewal", what) \
         by_mode(row, "after_trim", what)
}

function print_total(who) {
  if (total[who, "rounds"] == 0) return
  printf "In all, %s: %s rounds, %s acknowledged writes (%s synced), %s lost; " \
         "%s rounds broke a promise.\n", who, grouped(total[who, "rounds"]),
         grouped(total[who, "acknowledged_writes"]),
         grouped(total[who, "synced_writes"]), grouped(total[who, "lost_writes"]),
         grouped(total[who, "violations"])
}

# No one round tells whose doing a mishap in exit() is, since stock has them
# too. Chance does not explain an excess of four standard deviations.
function compare_with_control(row, name,  part, control, ours, stocks) {
  split(row, part, SUBSEP)
  control = substr(row, 1, 7) "_stock" SUBSEP part[2]
  if (part[2] != "exit" || !count[control, "rounds"]) return
  ours = count[row, name]
  stocks = count[control, name]
  if (ours - stocks <= 4 * sqrt(ours + stocks)) return
  printf "Worse than stock in `exit`: %s has %s in %d rounds, stock in %d.\n",
         title[part[1]], name, ours, stocks
  has_failed = 1
}

function require_stages(row,  part, wanted, stage, n, i) {
  split(row, part, SUBSEP)
  if (part[1] ~ /stock/ || part[2] != "power_cut") return
  if (count[row, "rounds"] < min_telling_rounds) return
  wanted = stages (part[1] ~ /rocksdb/ ? " tracked" : "")
  if (count[row, "rounds"] >= min_birth_rounds) {
    wanted = wanted " " births (part[1] ~ /rocksdb/ ? " " rocksdb_births : "")
  }
  n = split(wanted, stage, " ")
  for (i = 1; i <= n; ++i) {
    if (count[row, stage[i]] > 0) continue
    printf "No power cut under %s met the stage '%s'.\n", title[part[1]], stage[i]
    has_failed = 1
  }
}

END {
  print "\n| Accident | Route | Rounds | Tracked WALs | Left padding | Left a tear |" \
        " Left stale records | Over 4 extents | Lost blocks to `e2fsck` | Acknowledged writes | Synced | Lost |"
  print "|---|---|---|---|---|---|---|---|---|---|---|---|"
  for (r = 1; r <= row_count; ++r) {
    print heading(rows[r]) cells(rows[r], "rounds tracked marked torn stale fragmented discarded " \
                                 "acknowledged_writes synced_writes lost_writes")
  }

  print "\nRounds, by what the accident interrupted. See tests/power_cut/outsider.h.\n"
  print "| Accident | Route | Opened | Skipped | Linked | Exchanged | Moved | Fed |" \
        " Padded again | Switching | A child wrote |"
  print "|---|---|---|---|---|---|---|---|---|---|---|"
  for (r = 1; r <= row_count; ++r) {
    if (rows[r] !~ /stock/) print heading(rows[r]) cells(rows[r], stages)
  }

  print "\nRounds, by what the accident met of one WAL following another.\n"
  print "| Accident | Route | Born padded | Still empty |" \
        " Half ready | Outgrown | Read while empty | Read later |" \
        " An older WAL was padded | Tracked | Checkpoint while empty | Checkpoint later |"
  print "|---|---|---|---|---|---|---|---|---|---|---|---|"
  for (r = 1; r <= row_count; ++r) {
    if (rows[r] ~ /stock/ || rows[r] !~ /power_cut|failing_disk/) continue
    print heading(rows[r]) cells(rows[r], births " " rocksdb_births)
  }

  print "\nRounds, by mode. RocksDB: point in time / tolerate the tail / absolute / skip."
  print "LevelDB: default / paranoid.\n"
  print "| Accident | Route | Lost: with prewal | without | after `trim` |" \
        " Refused: with prewal | without | after `trim` |"
  print "|---|---|---|---|---|---|---|---|"
  for (r = 1; r <= row_count; ++r) {
    print heading(rows[r]) by_way(rows[r], "losses") by_way(rows[r], "refused")
  }

  print "\n| Accident | Route | Gap in unsynced writes: with prewal | without |" \
        " after `trim` | Hung in `exit` | Crashed in `exit` |"
  print "|---|---|---|---|---|---|---|"
  for (r = 1; r <= row_count; ++r) {
    print heading(rows[r]) by_way(rows[r], "gaps") cells(rows[r], "hung crashed")
  }
  print ""
  print_total("prewal")
  print_total("stock")
  for (r = 1; r <= row_count; ++r) {
    require_stages(rows[r])
    compare_with_control(rows[r], "hung")
    compare_with_control(rows[r], "crashed")
    split(modes[substr(rows[r], 1, 7)], engine_modes, " ")
    compare_with_control(rows[r], "with_prewal." engine_modes[1] ".refused")
  }
  exit has_failed || total["prewal", "lost_writes"] > 0
}
