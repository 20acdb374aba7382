//! Numbers grouped by neuron.

#[derive(Clone, Debug, Default)]
pub struct Groups {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Groups {
    /// Refills them from `(group, item)` pairs by a counting sort, which keeps each group's order.
    #[inline(always)]
    pub fn sort(&mut self, groups: usize, pairs: impl Iterator<Item = (usize, u32)> + Clone) {
        // Counts go two places up, so that the placing pass leaves each start where it belongs.
        self.starts.clear();
        self.starts.resize(groups + 2, 0);
        let starts = &mut self.starts[..];
        pairs.clone().for_each(|(group, _)| starts[group + 2] += 1);
        for group in 2..starts.len() {
            starts[group] += starts[group - 1];
        }
        self.items.clear();
        self.items.reserve_exact(starts[groups + 1] as usize);
        self.items.resize(starts[groups + 1] as usize, 0);
        let items = &mut self.items[..];
        pairs.for_each(|(group, item)| {
            items[starts[group + 1] as usize] = item;
            starts[group + 1] += 1;
        });
        self.starts.pop();
    }

    /// Refills them with the items of `other` that `convert` keeps.
    pub fn filter_from(&mut self, other: &Self, convert: impl Fn(u32) -> Option<u32>) {
        self.starts.clear();
        self.items.clear();
        self.items.reserve_exact(other.items.len());
        self.starts.push(0);
        for group in other.iter() {
            self.items.extend(group.iter().filter_map(|&item| convert(item)));
            self.starts.push(self.items.len() as u32);
        }
    }

    /// Where each group starts in `items`, then the number of items.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    pub fn items(&self) -> &[u32] {
        &self.items
    }

    pub fn of(&self, group: usize) -> &[u32] {
        &self.items[self.starts[group] as usize..self.starts[group + 1] as usize]
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = &self.items[..];
        self.starts.windows(2).map(move |ends| rest.split_off(..(ends[1] - ends[0]) as usize).unwrap_or_default())
    }
}
