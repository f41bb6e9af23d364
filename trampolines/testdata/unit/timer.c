// The ticks of the runtime's timers.
#include "unit.h"

#include "../../rt/run/timer.h"

static int depth, deepest, handled;

static void tick_again(int number, siginfo_t *info, ucontext_t *context) {
  depth++;
  handled++;
  deepest = MAX(deepest, depth);
  if (handled < 100) raise(handled % 3 ? TICK : SPIN_TICK);
  depth--;
}

TEST(a_tick_waits_for_the_one_before) {
  handle_ticks(tick_again);
  raise(TICK);
  EXPECT(handled, 100);
  EXPECT(deepest, 1);
}

static void never_return(int number, siginfo_t *info, ucontext_t *context) {
  in_tick = true;
  handled++;
  abandon_tick();
  end_run(STATUS_TIMED_OUT, 0);
}

TEST(ticks_go_on_after_one_has_ended_a_run) {
  handle_ticks(never_return);
  EXPECT_END(raise(TICK), STATUS_TIMED_OUT, 0);
  EXPECT_END(raise(SPIN_TICK), STATUS_TIMED_OUT, 0);
  EXPECT(handled, 2);
}
