// Counters, buckets and the log of comparisons.
#include "unit.h"

#include "../../rt/probes/probes.h"

static u8 *counters(void) { return SHARED(setup.counters); }
static u32 hit(u32 index) { return ((u32 *)SHARED(setup.traces))[run->trace_start + index]; }

static void run_with(u32 counter, u8 count, u32 status) {
  begin_run();
  counters()[counter] = count;
  run->status = status;
  collect_coverage(run);
  EXPECT(counters()[counter], 0);
}

static void check_buckets(void) {
  place_counters(counters(), COUNTERS, 0);
  control->options = OPTION_LEARN;
  for (u32 count = 1, bucket = 0; count < 256; count++) {
    bool is_new = count <= 4 || count == 8 || count == 16 || count == 32 || count == 128;
    run_with(9001, count, STATUS_EXITED);
    EXPECT(run->facts, is_new ? FACT_TRACED | FACT_NEW_COUNTS | (count == 1 ? FACT_NEW_EDGE : 0) : 0);
    if (is_new) EXPECT(hit(0), 9001 << 8 | 1 << bucket++);
  }
}

TEST(each_bucket_is_news_once) {
  detect_processor();
  check_buckets();
}

TEST(each_bucket_is_news_once_without_avx512) {
  detect_processor();
  has_avx512 = false;
  check_buckets();
}

TEST(each_bucket_is_news_once_without_avx2) {
  detect_processor();
  has_avx2 = has_avx512 = false;
  check_buckets();
}

TEST(a_crash_uses_up_no_news) {
  detect_processor();
  place_counters(counters(), COUNTERS, 0);
  control->options = OPTION_LEARN | OPTION_TRACE;
  run_with(5, 1, STATUS_CRASHED);
  run_with(5, 1, STATUS_EXITED);
  EXPECT(run->facts & FACT_NEW_EDGE, FACT_NEW_EDGE);
}

static u32 facts_after_exit(u32 code, u8 count) {
  begin_run();
  counters()[5] = count;
  run->status = STATUS_EXITED;
  run->code = code;
  collect_coverage(run);
  return run->facts & ~FACT_TRACED;
}

TEST(an_edge_is_news_again_in_the_first_run_that_is_accepted) {
  detect_processor();
  place_counters(counters(), COUNTERS, 0);
  control->options = OPTION_LEARN;
  EXPECT(facts_after_exit(1, 1), FACT_NEW_COUNTS | FACT_NEW_EDGE);
  EXPECT(facts_after_exit(0, 1), FACT_NEW_COUNTS);
  EXPECT(facts_after_exit(0, 1), 0);
  EXPECT(facts_after_exit(1, 2), FACT_NEW_COUNTS);
  EXPECT(facts_after_exit(0, 2), 0);
}

static u64 signature_with(u32 counter, u8 count) {
  run_with(counter, count, STATUS_EXITED);
  return run->signature;
}

TEST(a_signature_tells_counters_and_buckets_apart) {
  detect_processor();
  place_counters(counters(), COUNTERS, 0);
  control->options = OPTION_SIGN;
  EXPECT(signature_with(9001, 4), signature_with(9001, 7));
  EXPECT(signature_with(9001, 7) == signature_with(9001, 8), false);
  EXPECT(signature_with(9001, 1) == signature_with(9002, 1), false);
}

TEST(each_run_has_a_log_of_its_own) {
  control->records_per_site = 2;
  for (u32 round = 0; round < 2; round++) {
    begin_run();
    for (u32 visit = 0; visit < 9; visit++) log_numbers(7, 4, visit / 3, 5);
    EXPECT(control->compare_count - run->compare_start, 2);
    EXPECT(control->compares[run->compare_start + 1].visit, 3);
  }
  control->options = OPTION_REPEATS;
  begin_run();
  for (u32 visit = 0; visit < 9; visit++) log_numbers(7, 4, 0, 5);
  EXPECT(control->compares[run->compare_start + 1].visit, 1);
}

TEST(a_site_logs_more_strings_than_numbers) {
  control->records_per_site = 1;
  for (char key[OPERAND_SIZE] = "a"; key[0] <= 'z'; key[0]++) log_strings(7, (u64)key, (u64) "other", 0);
  EXPECT(control->compare_count, 8);
}

TEST(a_comparison_is_logged_once_and_cut_to_its_size) {
  control->records_per_site = 9;
  log_numbers(7, 2, 0x11223344, 5);
  log_numbers(7, 2, 0x55663344, 5);
  EXPECT(control->compare_count, 1);
  EXPECT(*(u64 *)control->compares[0].a, 0x3344);
}

TEST(a_string_is_read_only_as_far_as_it_is_mapped) {
  control->records_per_site = 9;
  char *page = mmap(NULL, 2 * PAGE_SIZE, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(page + PAGE_SIZE, PAGE_SIZE);
  log_strings(1, (u64)memcpy(page + PAGE_SIZE - 2, "hi", 2), (u64) "other", 0);
  log_strings(2, (u64)page + PAGE_SIZE, (u64) "other", 0);
  EXPECT(control->compare_count, 1);
  EXPECT(strcmp((char *)control->compares[0].a, "hi"), 0);
}
