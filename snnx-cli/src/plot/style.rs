//! Colours, dashes and markers. Each series differs in all three, so that none of them is needed to tell it apart.

use plotters::style::RGBColor;

/// From the palette of Okabe and Ito, with neighbours far apart in lightness.
const COLOURS: [RGBColor; STYLES] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 0, 0),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(110, 110, 110),
];
/// The lengths of strokes and gaps in turn, in points.
const DASHES: [&[f64]; STYLES] = [
    &[],
    &[4.0, 1.5],
    &[1.0, 1.3],
    &[4.0, 1.3, 1.0, 1.3],
    &[8.0, 1.5],
    &[2.2, 1.3],
    &[4.0, 1.2, 1.0, 1.2, 1.0, 1.2],
    &[7.0, 1.5, 2.5, 1.5],
];
/// The series that can be told apart.
pub const STYLES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub(super) colour: RGBColor,
    pub(super) dashes: &'static [f64],
    pub(super) marker: usize,
    /// Whether its markers and bars are only outlines.
    pub(super) is_open: bool,
    pub(super) width: f64,
}

impl Style {
    pub const BLACK: Self = Self { colour: COLOURS[2], dashes: &[], marker: 0, is_open: false, width: 1.0 };
    /// For what stands back.
    pub const FAINT: Self = Self { colour: RGBColor(190, 190, 190), width: 0.5, ..Self::BLACK };

    pub fn series(index: usize) -> Self {
        let index = index % STYLES;
        Self { colour: COLOURS[index], dashes: DASHES[index], marker: index, is_open: false, width: 1.1 }
    }

    /// From white at 0 to dark blue at 1, ever darker.
    pub fn shade(share: f64) -> Self {
        let stops = [[255.0, 255.0, 255.0], [107.0, 174.0, 214.0], [8.0, 48.0, 107.0]];
        let place = 2.0 * share.clamp(0.0, 1.0);
        let (from, to) = if place < 1.0 { (stops[0], stops[1]) } else { (stops[1], stops[2]) };
        let part = if place < 1.0 { place } else { place - 1.0 };
        let [red, green, blue] = [0, 1, 2].map(|k| (from[k] + part * (to[k] - from[k])) as u8);
        Self { colour: RGBColor(red, green, blue), ..Self::BLACK }
    }

    pub fn open(self) -> Self {
        Self { is_open: true, ..self }
    }

    pub fn solid(self) -> Self {
        Self { dashes: &[], ..self }
    }

    pub fn thin(self) -> Self {
        Self { width: 0.6, ..self }
    }

    /// The corners of its marker, around 0 and about 1 away.
    pub(super) fn outline(self) -> Vec<[f64; 2]> {
        // Corners, the turn of the first, the radius, and that between corners.
        let (corners, turn, outer, inner) = [
            (16, 0.0, 1.0, None),
            (4, 0.125, 1.25, None),
            (3, 0.75, 1.35, None),
            (4, 0.0, 1.3, None),
            (3, 0.25, 1.35, None),
            (5, 0.75, 1.5, Some(0.65)),
            (3, 0.0, 1.35, None),
            (4, 0.125, 1.5, Some(0.55)),
        ][self.marker];
        let at = |place: f64, radius: f64| {
            let angle = std::f64::consts::TAU * (turn + place / f64::from(corners));
            [radius * angle.cos(), radius * angle.sin()]
        };
        (0..corners)
            .flat_map(|k| [Some(at(k.into(), outer)), inner.map(|inner| at(f64::from(k) + 0.5, inner))])
            .flatten()
            .collect()
    }
}
