//! The colours that a chart is painted in.

use plotters::style::RGBColor;

#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    pub surface: RGBColor,
    pub text: RGBColor,
    pub muted: RGBColor,
    pub grid: RGBColor,
    pub stale: RGBColor,
    pub alarm: RGBColor,
    pub series: Vec<RGBColor>,
}

impl Theme {
    /// The light theme, for output with no style sheet.
    pub fn light() -> Self {
        Self {
            surface: RGBColor(0xff, 0xff, 0xff),
            text: RGBColor(0x1b, 0x22, 0x2c),
            muted: RGBColor(0x56, 0x61, 0x70),
            grid: RGBColor(0xe6, 0xe9, 0xee),
            stale: RGBColor(0xa8, 0x5a, 0x00),
            alarm: RGBColor(0xc2, 0x25, 0x2d),
            series: vec![RGBColor(0x2f, 0x62, 0xa3)],
        }
    }

    /// `share` of a colour over the surface, as one opaque colour: much cheaper to fill with than a translucent one.
    pub fn tint(&self, colour: RGBColor, share: f64) -> RGBColor {
        let mix = |over: u8, under: u8| {
            (f64::from(over) * share + f64::from(under) * (1.0 - share)).round() as u8
        };
        RGBColor(
            mix(colour.0, self.surface.0),
            mix(colour.1, self.surface.1),
            mix(colour.2, self.surface.2),
        )
    }
}
