//! The bar chart: rondel, the fastest peer and tokio, with each workload on its own scale.

use crate::outcome::Outcome;
use crate::workload::Role;

const WIDTH: u32 = 780;
const BARS_LEFT: f64 = 240.0;
const LONGEST_BAR: f64 = 450.0;
const LINE: u32 = 20;

pub(crate) fn draw(title: &str, outcomes: &[Outcome]) -> String {
    let title = escape(title);
    let mut y = 30;
    let mut parts = vec![format!(
        r#"<text x="16" y="{y}" font-size="17" font-weight="bold">{title}: cost per operation, shorter is better</text>"#
    )];
    for outcome in outcomes {
        y += LINE + 12;
        let heading = escape(&outcome.title);
        parts.push(format!(
            r#"<text x="16" y="{y}" font-weight="bold">{heading}</text>"#
        ));

        let peers = outcome.fastest_peer().into_iter().chain(outcome.tokio());
        let mut bars: Vec<_> = outcome.rondel().chain(peers).collect();
        bars.dedup_by_key(|bar| &bar.name);
        let longest = bars.iter().map(|bar| bar.median).fold(0.0, f64::max);
        for bar in bars {
            y += LINE;
            let length = (bar.median / longest * LONGEST_BAR).max(1.0);
            let fill = match bar.role {
                Role::Rondel => "#d9480f",
                Role::Peer | Role::Reference => "#8c96a3",
            };
            let (name, cost) = (escape(&bar.name), outcome.show(bar.median));
            let (name_x, cost_x, top) = (BARS_LEFT - 8.0, BARS_LEFT + length + 6.0, y - 12);
            parts.extend([
                format!(r#"<text x="{name_x}" y="{y}" text-anchor="end">{name}</text>"#),
                format!(
                    r#"<rect x="{BARS_LEFT}" y="{top}" width="{length:.1}" height="15" fill="{fill}"/>"#
                ),
                format!(r#"<text x="{cost_x:.1}" y="{y}">{cost}</text>"#),
            ]);
        }
    }
    let (height, body) = (y + LINE, parts.join("\n"));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>{title}</title>
<rect width="100%" height="100%" fill="#fff"/>
{body}
</svg>
"##
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
