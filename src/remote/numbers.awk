# Sums up the numbers that follow each label. The input has a line with $CT_TAG before each file's
# lines. The output has `file TIME` or `missing` for each file, and then for each label that had a number:
# its index, count, last, min, max, stride and samples.

BEGIN {
    tag = ENVIRON["CT_TAG"]
    label_count = split(ENVIRON["CT_LABELS"], labels, "\n")
    most_samples = ENVIRON["CT_SAMPLES"] + 0
    CONVFMT = "%.17g"
    infinity = 1e308 * 10
    escape = sprintf("%c", 27)
}

index($0, tag) == 1 {
    report()
    print $2, $3
    next
}

{
    line = $0
    if (index(line, escape)) gsub(escape "[[][0-9;?]*[A-Za-z]", "", line)
    for (label = 1; label <= label_count; label++) scan(line, label)
}

END { report() }

function scan(rest, label,    start, before, name) {
    name = labels[label]
    while (start = index(rest, name)) {
        if (start > 1) before = substr(rest, start - 1, 1)
        rest = substr(rest, start + length(name))
        if (before !~ /[A-Za-z0-9_.\/-]/) {
            # match() is slow, and most numbers are this plain.
            if (rest ~ /^(: ?|[= ])-?[0-9]+[.][0-9]+([eE][-+]?[0-9]+)?(,? |$)/) take(substr(rest, 2) + 0, label)
            else take_text(number_at(substr(rest, 1, 120), label), label)
        }
        before = "a"
    }
}

# Quotes, then a colon, an equals sign or a table's rule, then what Python puts around a number.
# The mawk of 2020 matches too little of one pattern for all of these.
function after_gap(text) {
    sub(/^["']?[ \t]*/, "", text)
    sub(/^([:=|]|│)[ \t]*/, "", text)
    sub(/^["']/, "", text)
    sub(/^(tensor|array|Array|np[.]float[0-9]+)[(]/, "", text)
    sub(/^\[/, "", text)
    return text
}

function number_at(after_label, label,    text, number) {
    text = after_gap(after_label)
    # In loss2 the digit is part of a longer name.
    if (length(text) == length(after_label) && labels[label] !~ /[:=]$/) return ""
    if (match(text, /^[-+]?[1-9][0-9]?[0-9]?(,[0-9][0-9][0-9])+([.][0-9]+)?/) && substr(text, RLENGTH + 1) !~ /^[0-9]/) {
        number = substr(text, 1, RLENGTH)
        gsub(/,/, "", number)
        return number
    }
    if (match(text, /^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?/)) {
        # A version, a time of day and a decimal comma are not this number.
        return substr(text, RLENGTH + 1) ~ /^[.:,][0-9]/ ? "" : substr(text, 1, RLENGTH)
    }
    text = tolower(text) " "
    if (text ~ /^[-+]?nan[^a-z_]/) return "nan"
    if (text ~ /^[-+]?inf(inity)?[^a-z_]/) return text ~ /^-/ ? "-inf" : "inf"
    return ""
}

function take_text(number, label) {
    if (number == "nan") {
        if (most_samples) sample(number, label)
        count[label]++
        last[label] = number
    } else if (number != "") {
        take(number == "inf" ? infinity : number == "-inf" ? -infinity : number + 0, label)
    }
}

function take(value, label) {
    if (most_samples) sample(value, label)
    count[label]++
    last[label] = value
    if (!(label in min)) min[label] = max[label] = value
    else if (value < min[label]) min[label] = value
    else if (value > max[label]) max[label] = value
}

# Keeps every other sample when there are too many, so that any length fits.
function sample(number, label,    place) {
    if (!count[label]) { stride[label] = 1; kept[label] = 0 }
    if (count[label] % stride[label]) return
    if (kept[label] == most_samples) {
        kept[label] /= 2
        stride[label] *= 2
        for (place = 0; place < kept[label]; place++) samples[label, place] = samples[label, 2 * place]
    }
    samples[label, kept[label]++] = number
}

function report(    label, place) {
    for (label = 1; label <= label_count; label++) {
        if (!count[label]) continue
        if (!(label in min)) min[label] = max[label] = "nan"
        printf "%d %d %s %s %s %d", label - 1, count[label], last[label], min[label], max[label], stride[label]
        for (place = 0; place < kept[label]; place++) printf " %s", samples[label, place]
        printf "\n"
        count[label] = 0
        delete min[label]
    }
}
