//! One style for all figures. A [`Figure`] says what to show, and this module lays it out, in points, and saves it.

mod canvas;
mod files;
mod layout;
mod marks;
mod scale;
mod style;
mod text;

pub use files::EXTENSIONS;
pub use scale::Axis;
pub use style::{STYLES, Style};

/// One and two journal columns: 89 and 180 mm.
const WIDTHS: [f64; 2] = [252.0, 510.0];

pub struct Figure {
    /// Any text; its files get a safe form of it.
    pub name: String,
    pub caption: String,
    pub panels: Vec<Panel>,
    /// With one, the figure is a journal column wide unless it `is_wide`.
    pub columns: usize,
    pub is_wide: bool,
}

pub struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
    /// Of the area within the axes. `None` makes that square.
    pub height: Option<f64>,
    /// The label of a bar for the shades of its [`Shape::Cells`], which go from 0 to 100.
    pub shades: Option<&'static str>,
}

pub struct Mark {
    pub shape: Shape,
    pub style: Style,
    /// For the legend, unless it is empty.
    pub label: String,
}

/// Points are `[x, y]`. Those that an axis has no place for are left out.
pub enum Shape {
    Line(Vec<[f64; 2]>),
    /// A line with a marker at each point.
    Joined(Vec<[f64; 2]>),
    Points(Vec<[f64; 2]>),
    /// Small and faint, such as single seeds.
    Dots(Vec<[f64; 2]>),
    /// `[x, low, high]`
    Band(Vec<[f64; 3]>),
    /// From one point to another, with a cap at each end.
    Whiskers(Vec<[[f64; 2]; 2]>),
    /// By opposite corners.
    Bars(Vec<[[f64; 2]; 2]>),
    /// The same, but many and without edges, below all else.
    Cells(Vec<[[f64; 2]; 2]>),
    /// Many short strokes, such as spikes, with their height along `y`.
    Strokes(Vec<[f64; 2]>, f64),
    /// Across the whole panel, at these `x`.
    Rules(Vec<f64>),
    /// Within cells one unit wide, in black and in white. They are left out unless all fit.
    Texts([Vec<([f64; 2], String)>; 2]),
}

impl Figure {
    /// `None` without panels.
    pub fn new(name: &str, caption: impl Into<String>, panels: Vec<Panel>, most_columns: usize) -> Option<Self> {
        // As few rows as can be, evenly filled.
        let columns = panels.len().div_ceil(panels.len().div_ceil(most_columns).max(1));
        (columns > 0).then(|| Self {
            name: name.into(),
            caption: caption.into(),
            panels,
            columns,
            is_wide: columns > 1,
        })
    }

    pub fn wide(self, is_wide: bool) -> Self {
        Self { is_wide: self.is_wide || is_wide, ..self }
    }
}

impl Panel {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { title: String::new(), x, y, marks: Vec::new(), height: Some(125.0), shades: None }
    }

    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    pub fn high(self, height: Option<f64>) -> Self {
        Self { height, ..self }
    }

    /// Whether no mark has a place along `y`.
    pub fn is_empty(&self) -> bool {
        let has_place = |value: f64| value.is_finite() && (value > 0.0 || !self.y.is_log);
        !self.marks.iter().flat_map(|mark| mark.shape.values(1)).any(has_place)
    }

    pub fn add(&mut self, shape: Shape, style: Style, label: impl Into<String>) -> &mut Self {
        self.marks.push(Mark { shape, style, label: label.into() });
        self
    }
}

impl Shape {
    /// The values that it has along `x` (0) or `y` (1).
    fn values(&self, along: usize) -> Vec<f64> {
        match self {
            Self::Line(points)
            | Self::Joined(points)
            | Self::Points(points)
            | Self::Dots(points)
            | Self::Strokes(points, _) => points.iter().map(|point| point[along]).collect(),
            Self::Band(rows) => {
                rows.iter().flat_map(|row| if along == 0 { &row[..1] } else { &row[1..] }).copied().collect()
            }
            Self::Whiskers(pairs) | Self::Bars(pairs) | Self::Cells(pairs) => {
                pairs.iter().flatten().map(|point| point[along]).collect()
            }
            Self::Rules(_) | Self::Texts(_) => Vec::new(),
        }
    }
}
