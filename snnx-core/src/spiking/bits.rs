//! The places of set bits.

#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(place as usize)
    })
}

/// Lists those of many words in `room`, with no branch that depends on their number unless a word has more than `USUAL`.
#[inline(always)]
pub fn list_bits<const USUAL: usize>(words: impl ExactSizeIterator<Item = u64>, room: &mut Vec<usize>) -> &[usize] {
    room.resize(room.len().max(64 * words.len() + USUAL), 0);
    let (room, mut count) = (&mut room[..], 0);
    for (first, mut bits) in (0..).step_by(64).zip(words) {
        let mut place = count;
        count += bits.count_ones() as usize;
        loop {
            for slot in &mut room[place..place + USUAL] {
                *slot = first + bits.trailing_zeros() as usize;
                bits &= bits.wrapping_sub(1);
            }
            place += USUAL;
            if bits == 0 {
                break;
            }
        }
    }
    &room[..count]
}
