//! `train.start`: the first parameters from another run.

use std::path::PathBuf;

use snnx_core::train::cut;

use super::Plan;
use super::section::Section;
use crate::refusal::{Checked, Place};
use crate::results::{BEST, RunFolder, read_parameters};

pub struct Start {
    /// A run's folder, or one of its checkpoints.
    path: PathBuf,
    place: Place,
}

impl Start {
    pub fn read(train: &Section) -> Checked<Option<Self>> {
        Ok(train.path("start")?.map(|path| Self { path, place: train.place_of("start").clone() }))
    }

    /// Replaces each tensor that the checkpoint has too, and gives a hash of those.
    pub fn apply(&self, plan: &mut Plan) -> Checked<blake3::Hash> {
        let folder = || RunFolder::named(&self.path).map_err(|refusal| refusal.at(&self.place));
        let path = if self.path.is_file() { self.path.clone() } else { folder()?.path.join(BEST) };
        let refuse = |cause: String| self.place.refuse(format!("cannot start from {}: {cause}", path.display()));
        let bytes = std::fs::read(&path).map_err(|cause| refuse(cause.to_string()))?;
        let mut stored = read_parameters(&bytes).map_err(|cause| refuse(format!("{cause:#}")))?;
        let (mut fresh, mut hasher) = (Vec::new(), blake3::Hasher::new());
        for tensor in 0..plan.first_parameters.len() {
            let spec = &plan.settings.tensors[tensor];
            let (name, (rows, columns), (least, most)) = (&spec.name, plan.first_parameters[tensor].dim(), spec.range);
            let Some(mut values) = stored.remove(name) else {
                fresh.push(name.clone());
                continue;
            };
            if values.dim() != (rows, columns) {
                let cause = format!(
                    "its `{name}` is {} x {}, and here it is {rows} x {columns}",
                    values.nrows(),
                    values.ncols()
                );
                return Err(refuse(cause).help("give that table another name, and it starts afresh"));
            } else if let Some(value) = (values.iter().zip(&plan.first_parameters[tensor]))
                .find(|(value, own)| value != own && !(least..=most).contains(*value))
                .map(|pair| pair.0)
            {
                return Err(refuse(format!(
                    "its `{name}` has the value {value}, and here the range is {least} to {most}"
                )));
            }
            if name.ends_with(".weight") {
                let mask = plan.mask_of(tensor);
                let lost = mask
                    .into_iter()
                    .flatten()
                    .zip(&values)
                    .filter(|(exists, value)| !**exists && **value != 0.0)
                    .count();
                cut(&mut values, mask);
                plan.notes.extend(
                    (lost > 0).then(|| format!("{lost} synapses of `{name}` in `train.start` do not exist here")),
                );
            }
            if spec.optimizer.is_none() && values != plan.first_parameters[tensor] {
                plan.notes
                    .push(format!("`{name}` is not learned, and keeps the values of `train.start`, not the file's"));
            }
            values.iter().for_each(|value| _ = hasher.update(&value.to_le_bytes()));
            plan.first_parameters[tensor] = values;
        }
        if fresh.len() == plan.first_parameters.len() {
            return Err(
                refuse("it has no tensor of this network".into()).help("projections are matched by their names")
            );
        }
        for (names, fate) in [
            (fresh, "is not in `train.start`, and starts afresh"),
            (stored.into_keys().collect(), "of `train.start` is not used"),
        ] {
            plan.notes.extend(names.iter().map(|name| format!("`{name}` {fate}")));
        }
        Ok(hasher.finalize())
    }
}
