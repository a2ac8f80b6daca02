//! Reads the numbers out of a server's Prometheus text.

use myriad_fleet::http::{HttpClient, HttpError};

/// One server's metrics at one moment.
#[derive(Clone, Debug, Default)]
pub(super) struct Scrape(String);

impl Scrape {
    /// Fetches `/metrics` from a server's admin endpoint.
    pub(super) async fn fetch(admin: &HttpClient) -> Result<Self, HttpError> {
        let text = admin.get("/metrics").await?;
        Ok(Self(String::from_utf8_lossy(&text).into_owned()))
    }

    /// The sum of the series called `name`, over all their labels, if there are any.
    pub(super) fn sum(&self, name: &str) -> Option<f64> {
        let value = |line: &str| {
            let rest = line
                .strip_prefix(name)
                .filter(|rest| rest.starts_with([' ', '{']))?;
            rest.rsplit(' ').next()?.parse::<f64>().ok()
        };
        self.0
            .lines()
            .filter_map(value)
            .reduce(|sum, value| sum + value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_summed_over_labels_and_longer_names_are_left_out() {
        let text =
            "# TYPE a counter\na{worker=\"0\"} 2\na{why=\"too late\"} 3.5\na_total 100\nb 7\n";
        let scrape = Scrape(text.to_owned());
        assert_eq!(
            ["a", "b", "c"].map(|name| scrape.sum(name)),
            [Some(5.5), Some(7.0), None]
        );
    }
}
