//! How much memory there is for further processes.

use std::fs;

/// Where the system doesn't say, as on macOS.
const ASSUMED_MEBIBYTES: u64 = 4096;

/// A container's limit counts too.
pub fn available_mebibytes() -> u64 {
    let of_machine = || {
        let all = fs::read_to_string("/proc/meminfo").ok()?;
        Some(all.split_once("MemAvailable:")?.1.split_whitespace().next()?.parse::<u64>().ok()? >> 10)
    };
    let of_container = || Some(fs::read_to_string("/sys/fs/cgroup/memory.max").ok()?.trim().parse::<u64>().ok()? >> 20);
    of_machine().into_iter().chain(of_container()).min().unwrap_or(ASSUMED_MEBIBYTES)
}
