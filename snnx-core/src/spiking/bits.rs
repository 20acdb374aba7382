//! The places of set bits.

#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(place as usize)
    })
}

/// Lists those of many words in `room`, mostly without a branch that depends on their number.
#[inline(always)]
pub fn list_bits(words: impl ExactSizeIterator<Item = u64>, room: &mut Vec<u32>) -> &[u32] {
    room.resize(room.len().max(64 * words.len() + 4), 0);
    let mut count = 0;
    for (first, mut bits) in (0..).step_by(64).zip(words) {
        let mut place = count;
        count += bits.count_ones() as usize;
        loop {
            for slot in &mut room[place..place + 4] {
                *slot = first + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            place += 4;
            if bits == 0 {
                break;
            }
        }
    }
    &room[..count]
}
