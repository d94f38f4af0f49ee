"""Each pitfall that people have reported, and the test that shows tmbench avoiding it."""

import re

from tests.support import needs

TESTS = {
    "2738, 1104": "test_the_shipped_header_works_in_a_plain_application_and_16_bytes_less_does_not",
    "2474": "test_person_detect_and_its_smallest_arena",
    "PR 2582": "test_memory_that_cannot_be_had_is_refused",
    "2120": "test_a_dead_counter_gives_null_and_fails_a_budget",
    "CFU-Playground PR 165": "test_counts_past_32_bits",
    "mlonmcu 26": "test_no_false_pass",
    "2725": "test_the_footprint_leaves_out_the_harness_and_its_samples",
    "1556, 2543": "test_a_hybrid_model_is_refused_before_building",
    "1412": "test_every_obstacle_is_listed_at_once_and_analyze_still_exits_0",
    "esp-tflite-micro 99": "test_the_resolver_has_the_operators_of_every_subgraph_and_no_others",
    "3070": "test_every_obstacle_is_listed_at_once_and_analyze_still_exits_0",
    "utensor_cgen 89": "test_the_build_is_correct_and_the_json_meets_the_published_schema",
    "418": "test_unaligned_access_traps_where_the_core_would",
    "esp-nn 22": "test_a_corrupted_weight_exits_1_and_names_its_layer",
    "CMSIS_5 1039": "test_a_slower_build_is_gated_per_layer_and_its_flags_are_shown",
    "2473": "test_flags_and_another_compiler_are_used_and_recorded",
    "2627": "test_each_part_goes_to_its_own_region",
    "PR 3167": "test_a_compressed_model_needs_a_library_with_support",
}


def test_every_pitfall_has_a_test():
    rows = re.findall(r"^\| ([^|]*\d) \|", needs.shared("pitfalls.md").read_text(), re.MULTILINE)
    assert rows == list(TESTS)
    source = "".join(path.read_text() for path in (needs.ROOT / "tests").rglob("test_*.py"))
    assert not [name for name in TESTS.values() if f"def {name}(" not in source]
