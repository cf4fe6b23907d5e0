"""The words that may come before a bracket on an engine that cannot say which of its functions only read."""

_KEYWORDS = """
    against all and any array as between both by case distinct div else escape except exists filter from group having
    in index interval intersect is join key lateral leading like limit match not offset on or over partition regexp
    rlike rollup cube row select sets some then top trailing union using values when where with xor
    binary char character datetime decimal double float nchar numeric nvarchar timestamp varchar
"""
_AGGREGATES = """
    any_value approx_count_distinct array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count count_big count_if
    countif covar_pop covar_samp cume_dist dense_rank first_value group_concat grouping lag last_value lead listagg max
    max_by median min min_by mode nth_value ntile percent_rank percentile_cont percentile_disc rank row_number std
    stddev stddev_pop stddev_samp stdev string_agg sum var_pop var_samp variance
"""
_NUMBERS = """
    abs acos asin atan atan2 bin bit_count ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 mod oct
    pi pow power radians rand random round safe_divide sign sin sqrt tan trunc truncate
"""
_TEXTS = """
    ascii bit_length char_length character_length charindex chr concat concat_ws contains elt export_set field
    find_in_set format from_base64 hex initcap insert instr lcase left len length locate lower lpad ltrim make_set md5
    mid natural_sort_key octet_length ord position quote regexp_instr regexp_like regexp_replace regexp_substr repeat
    replace reverse right rpad rtrim sha sha1 sha2 soundex space split split_part strcmp strpos substr substring
    substring_index to_base64 translate trim ucase unhex upper inet_aton inet_ntoa inet6_aton inet6_ntoa
    bin_to_uuid uuid_to_bin
"""
_DATES = """
    add_months adddate addtime convert_tz curdate current_date current_time current_timestamp curtime date date_add
    date_diff date_format date_part date_sub date_trunc dateadd datediff datename datepart day dayname dayofmonth
    dayofweek dayofyear eomonth extract from_days from_unixtime get_format getdate hour last_day localtime
    localtimestamp makedate maketime microsecond minute month monthname months_between now period_add period_diff
    quarter sec_to_time second str_to_date subdate subtime sysdate time time_format time_to_sec timediff timestampadd
    timestampdiff to_char to_date to_days to_number to_seconds to_timestamp unix_timestamp utc_date utc_time
    utc_timestamp week weekday weekofyear year yearweek
"""
_OTHERS = """
    cast coalesce convert decode greatest if iff ifnull iif isnull least nullif nvl nvl2 safe_cast try_cast unnest
    columns json_array json_arrayagg json_contains json_contains_path json_depth json_exists json_extract json_keys
    json_length json_object json_objectagg json_overlaps json_query json_quote json_search json_table json_type
    json_unquote json_valid json_value of point st_area st_astext st_contains st_distance st_distance_sphere
    st_geomfromtext st_intersects st_length st_within st_x st_y
"""
STANDARD_FUNCTIONS = frozenset(" ".join([_KEYWORDS, _AGGREGATES, _NUMBERS, _TEXTS, _DATES, _OTHERS]).split())
