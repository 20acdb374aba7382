//! The highest voltages, for the `max` readout.
//!
//! A peak's derivative is shared between its step and the next by the slopes on either side. Where an
//! inhibitory arrival made the peak, the arrival then gets its due for moving it.

use super::log::{Event, EventKind, Log};
use super::{LANES, Lanes};

/// Finds the peaks of a block's first `live` lanes, given the voltages at the `start` and after each step.
/// Each of its events has `values` copies of its share. Unless it `shares`, all goes to its own step.
pub fn log_block(
    start: Lanes,
    block: usize,
    live: usize,
    voltages: &[Lanes],
    values: usize,
    shares: bool,
    log: &mut Log,
) -> Lanes {
    let (mut peaks, mut steps) = (start, [0; LANES]);
    for (step, voltages) in (1..).zip(voltages) {
        for lane in 0..LANES {
            steps[lane] = if voltages[lane] > peaks[lane] { step } else { steps[lane] };
            peaks[lane] = peaks[lane].max(voltages[lane]);
        }
    }
    for (lane, step) in steps.into_iter().enumerate().take(live) {
        let at = |step: u32| step.checked_sub(1).map_or(start[lane], |after| voltages[after as usize][lane]);
        let later = (shares && step > 0 && (step as usize) < voltages.len()).then(|| {
            let (rise, fall) = (at(step) - at(step - 1), at(step) - at(step + 1));
            rise / (rise + fall)
        });
        for (step, share) in (step..).zip([1.0 - later.unwrap_or(0.0)].into_iter().chain(later)) {
            log.events.push(Event { step, block: block as u16, lane: lane as u8, kind: EventKind::Peak });
            log.values.extend(std::iter::repeat_n(share, values));
        }
    }
    peaks
}

/// The same for a whole population, from a sheet with a `row` for each step. Its events are in order of time.
pub fn log_sheet(start: &[f32], sheet: &[f32], row: usize, shares: bool, log: &mut Log) -> Vec<f32> {
    let (mut peaks, mut by_block) = (Vec::new(), Log::default());
    for (block, start) in start.chunks(LANES).enumerate() {
        let voltages: Vec<Lanes> = sheet.chunks(row).map(|row| row.as_chunks().0[block]).collect();
        let padded = std::array::from_fn(|lane| start[lane % start.len()]);
        peaks.extend(log_block(padded, block, start.len(), &voltages, 1, shares, &mut by_block));
    }
    let mut found: Vec<_> = by_block.events.into_iter().zip(by_block.values).collect();
    found.sort_by_key(|(event, _)| event.step);
    (log.events, log.values) = found.into_iter().unzip();
    peaks
}
