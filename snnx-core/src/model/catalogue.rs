//! The models that can be named.

use std::sync::Arc;

use super::{Model, Transcript};

#[derive(Clone, Debug, Default)]
pub struct Catalogue(Vec<Arc<Model>>);

impl Catalogue {
    /// Adds the models of a `plugin`, or the built-in ones. Otherwise says why they cannot be used.
    pub fn add(&mut self, transcript: &Transcript, plugin: Option<&str>) -> Result<(), String> {
        for model in transcript.models(plugin)? {
            if let Some(other) = self.find(&model.name) {
                return Err(format!("its model `{}` has the same name as {}", model.name, other.label()));
            }
            self.0.push(model.into());
        }
        Ok(())
    }

    /// The models that are linked into this program through `entries`.
    pub fn built_in(entries: &[snnx_sdk::abi::Entry]) -> Self {
        let mut catalogue = Self::default();
        entries
            .iter()
            .for_each(|entry| catalogue.add(&Transcript::of(entry), None).expect("built-in models are valid"));
        catalogue
    }

    pub fn models(&self) -> &[Arc<Model>] {
        &self.0
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Model>> {
        self.0.iter().find(|model| model.name == name)
    }
}
