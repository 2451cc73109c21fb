# shellcheck shell=bash disable=SC2154,SC2034
# `SIZE MTIME PATH` and a separator, for GNU's stat or else BSD's.
stat_format=(-c "%s %.9Y %n$separator")
stat -c %s / >/dev/null 2>&1 || stat_format=(-f "%z %Fm %N$separator")
