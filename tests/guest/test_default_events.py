"""Plain `cgperf` on three simulated machines. The simpmu suite has the rest of their cases."""

from support.known_rates import KnownRatesCase, run_beside_tasks


class Intel(KnownRatesCase):
    def test_ipc_and_the_shared_cache_with_six_counters_and_with_two(self):
        script = "once six\nsimpmu_reset counters=2\nonce two"
        guest = run_beside_tasks(script, family="skylake", icount=3)
        self.assert_known(guest.report("six"), "ipc,mpki,miss_pct")
        self.assert_known(guest.report("two"), "ipc,mpki", absent="miss_pct")
        self.assertEqual({guest.report(each)["cache_level"] for each in ("six", "two")}, {"L3"})


class Zen4(KnownRatesCase):
    def test_ipc_and_the_shared_cache(self):
        one = run_beside_tasks("once default", family="zen4", icount=3).report("default")
        self.assert_known(one, "ipc,mpki", absent="miss_pct")
        self.assertEqual(one["cache_level"], "L3")
