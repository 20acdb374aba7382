//! The summary as LaTeX tables.

use super::tables::Table;

/// pdfLaTeX has these only in mathematics.
const GREEK: &str = r"\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho \varsigma \sigma \tau \upsilon \varphi \chi \psi \omega";
const SYMBOLS: [(char, &str); 14] = [
    ('Γ', "Gamma"),
    ('Δ', "Delta"),
    ('Θ', "Theta"),
    ('Λ', "Lambda"),
    ('Ξ', "Xi"),
    ('Π', "Pi"),
    ('Σ', "Sigma"),
    ('Φ', "Phi"),
    ('Ψ', "Psi"),
    ('Ω', "Omega"),
    ('±', "pm"),
    ('≤', "leq"),
    ('≥', "geq"),
    ('≈', "approx"),
];

pub fn tables(tables: &[Table]) -> String {
    let line = |cells: &Vec<String>| {
        Vec::from_iter(cells.iter().map(|cell| format!("{{{}}}", escape(cell)))).join(" & ") + " \\\\\n"
    };
    let table = |Table { title, lines, settings, .. }: &Table| {
        let columns = "l".repeat(*settings) + &"r".repeat(lines[0].len() - settings);
        let body = String::from_iter(lines[1..].iter().map(line));
        format!(
            "\n% {title}\n\\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n",
            line(&lines[0])
        )
    };
    String::from("% Needs \\usepackage{booktabs}.\n") + &String::from_iter(tables.iter().map(table))
}

/// Text stays text. Each cell is also in braces, so that none can continue the `\\` before it.
fn escape(text: &str) -> String {
    let letter = |letter: char| match letter {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => "\\textbackslash{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '"' => "\\texttt{\\char34}".into(),
        // These would join the next into a ligature.
        '-' | '`' | '\'' | '!' | '?' => format!("{letter}{{}}"),
        'α'..='ω' => format!("${}$", GREEK.split(' ').nth(letter as usize - 'α' as usize).unwrap_or_default()),
        _ if let Some(name) = SYMBOLS.iter().find(|own| own.0 == letter) => format!("$\\{}$", name.1),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    text.chars().map(letter).collect()
}
