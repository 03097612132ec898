//! Time limits that stand still while the process is suspended. What has arrived meanwhile is read before one ends.

use std::time::Duration;

use tokio::time::Instant;

const TICK: Duration = Duration::from_secs(1);
/// A tick that is later than this was slept through.
const LATE: Duration = Duration::from_millis(250);

pub async fn sleep(mut left: Duration) {
    while !left.is_zero() {
        let (tick, start) = (left.min(TICK), Instant::now());
        tokio::time::sleep(tick).await;
        left -= tick;
        if start.elapsed() > tick + LATE {
            left = left.max(LATE);
        }
    }
}

/// Gives `None` if the time runs out first.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = sleep(limit) => None,
    }
}

/// Milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
