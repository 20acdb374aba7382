//! The most memory that the process holds while a run trains.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(10);

/// Its thread looks at the resident bytes until it is dropped.
pub struct Watch(Arc<AtomicUsize>);

fn look(peak: &AtomicUsize) -> usize {
    let resident = memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem);
    peak.fetch_max(resident, Ordering::Relaxed).max(resident)
}

impl Watch {
    pub fn start() -> Self {
        let peak = Arc::new(AtomicUsize::new(0));
        let shared = Arc::downgrade(&peak);
        std::thread::spawn(move || {
            while shared.upgrade().map(|peak| look(&peak)).is_some() {
                std::thread::sleep(INTERVAL);
            }
        });
        Self(peak)
    }

    /// `None` where the system does not tell.
    pub fn peak(&self) -> Option<usize> {
        Some(look(&self.0)).filter(|&bytes| bytes > 0)
    }
}
