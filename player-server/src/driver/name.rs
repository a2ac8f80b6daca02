//! What operators' tools call a player: the `name` in its claims, if those are a JSON object.

use serde_json::Value;

/// A longer name is cut to this many characters.
const MAX_NAME_CHARS: usize = 64;

pub(super) fn claimed_in(claims: &[u8]) -> Option<Box<str>> {
    let claims: Value = serde_json::from_slice(claims).ok()?;
    let name = claims.get("name")?.as_str()?;
    Some(String::from_iter(name.chars().take(MAX_NAME_CHARS)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_string_under_name_is_a_name_and_a_long_one_is_cut() {
        let name = |claims: &str| claimed_in(claims.as_bytes()).map(String::from);
        assert_eq!(name(r#"{"team":2,"name":"<b>Zoë"}"#).unwrap(), "<b>Zoë");
        for nameless in ["", "Zoë", r#"["Zoë"]"#, r#"{"name":7}"#, r#"{"team":2}"#] {
            assert_eq!(name(nameless), None, "{nameless}");
        }
        let long = format!(r#"{{"name":"{}"}}"#, "é".repeat(100));
        assert_eq!(name(&long).unwrap(), "é".repeat(64));
    }
}
