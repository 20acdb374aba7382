//! Bad input: where it is, what is wrong, and how to mend it.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

pub type Checked<T> = Result<T, Refusal>;

/// A text that settings came from: a file, or one `--set`.
#[derive(Debug)]
pub struct Origin {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub origin: Arc<Origin>,
    pub span: Range<usize>,
}

impl Place {
    /// An argument of the command line.
    pub fn of_argument(name: &str, text: String) -> Self {
        Self { span: 0..text.len(), origin: Arc::new(Origin { name: name.into(), text }) }
    }

    pub fn refuse(&self, cause: impl Into<String>) -> Refusal {
        Refusal { place: Some(self.clone()), ..Refusal::new(cause) }
    }
}

/// An error that ends the program before it has done anything.
#[derive(Debug)]
pub struct Refusal {
    /// For the exit: 2, unless the input is not at fault.
    pub status: u8,
    cause: String,
    place: Option<Place>,
    notes: Vec<String>,
    help: Option<String>,
}

impl Refusal {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { status: 2, cause: cause.into(), place: None, notes: Vec::new(), help: None }
    }

    pub fn at(self, place: &Place) -> Self {
        Self { place: Some(place.clone()), ..self }
    }

    pub fn blameless(self) -> Self {
        Self { status: 1, ..self }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Helps with the names that `found` could have been, the nearest first if one is near.
    pub fn suggest(self, found: &str, known: &[&str]) -> Self {
        let likeness = |name: &str| strsim::jaro_winkler(&found.to_lowercase(), &name.to_lowercase());
        let nearest =
            known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.75);
        let question = nearest.map_or(String::new(), |name| format!("did you mean `{name}`? "));
        let known: Vec<_> = BTreeSet::from_iter(known).into_iter().copied().collect();
        self.help(format!("{question}Known here: {}", known.join(", ")))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let snippet = self.place.as_ref().map(|Place { origin, span }| {
            Snippet::source(&origin.text).path(&origin.name).annotation(AnnotationKind::Primary.span(span.clone()))
        });
        let report = Group::with_title(Level::ERROR.primary_title(&self.cause))
            .elements(snippet)
            .elements(self.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)));
        formatter.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for Refusal {}
