//! How much of a rate bucket a run used.

use simulator::{Bucket, Call, Rate};

/// The least refill, as a share of the real one, that would have let every call through at once with
/// half the burst. It holds over every stretch of the run, so a quiet wait hides nothing.
pub fn share_of_refill(calls: &[Call], bucket: Bucket, rate: Rate) -> f64 {
    let in_bucket = calls.iter().filter(|call| call.bucket == Some(bucket));
    let times: Vec<_> = in_bucket.map(|call| call.at.as_secs_f64()).collect();
    // One more, because a refill of whole tokens can fall just inside either end of a stretch.
    let burst = rate.burst / 2.0 + 1.0;
    let (mut too_low, mut enough) = (0.0, 10.0);
    while enough - too_low > 0.001 {
        let share = (too_low + enough) / 2.0;
        if admits(&times, burst, share * rate.refill_per_second) {
            enough = share;
        } else {
            too_low = share;
        }
    }
    enough
}

fn admits(times: &[f64], burst: f64, refill_per_second: f64) -> bool {
    let (mut tokens, mut previous) = (burst, 0.0);
    times.iter().all(|&time| {
        tokens = burst.min(tokens + (time - previous) * refill_per_second) - 1.0;
        previous = time;
        tokens >= 0.0
    })
}
