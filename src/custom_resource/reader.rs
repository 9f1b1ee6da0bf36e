//! Reads properties as templates really write them, and gathers every problem.

use std::ops::RangeInclusive;
use std::str::FromStr;

use serde_json::Value;
use strum::VariantNames;

use crate::custom_resource::event::why_unreadable;
#[cfg(test)]
use crate::custom_resource::schema::{Asked, note};

/// A whole number, typed or in a string.
pub fn whole_number(value: &Value) -> Option<u32> {
    let number: f64 = text_of(value)?.parse().ok()?;
    (number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(&number)).then_some(number as u32)
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// A user's value, escaped and cut short for a message.
pub fn quote(value: &Value) -> String {
    const LONGEST: usize = 160;
    let json = value.to_string();
    match json.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &json[..end]),
        None => json,
    }
}

/// A value, and where in the properties it stands.
#[derive(Clone)]
pub struct Property<'a> {
    pub path: String,
    pub value: &'a Value,
}

impl<'a> Property<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { path: String::new(), value }
    }

    pub fn field(&self, name: &str) -> Self {
        let path = if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) };
        Self { path, value: &self.value[name] }
    }

    /// `Fn::If` and `Fn::Split` leave an empty string where a value is left out.
    pub fn is_omitted(&self) -> bool {
        self.value.is_null() || self.value.as_str().is_some_and(|text| text.trim().is_empty())
    }
}

/// Each method gives `None` for a value that is omitted or wrong, and notes the latter. In tests
/// each also says what it was asked for, which is how the JSON Schemas are generated.
#[derive(Default)]
pub struct Reader {
    pub problems: Vec<String>,
    /// The properties as a whole could not be decoded, so nothing is known to be missing.
    has_no_properties: bool,
}

impl Reader {
    pub fn reject(&mut self, property: &Property, mend: &str) {
        let path = if property.path.is_empty() { "Properties" } else { &property.path };
        self.problems.push(match why_unreadable(property.value) {
            Some(why) => format!("{path} can't be read ({why}): {mend}"),
            None => format!("{path} is {}: {mend}", quote(property.value)),
        });
    }

    fn read<T>(
        &mut self,
        property: &Property,
        mend: &str,
        parse: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<T> {
        if property.is_omitted() {
            return None;
        }
        let is_readable = why_unreadable(property.value).is_none();
        self.has_no_properties |= !is_readable && property.path.is_empty();
        let parsed = is_readable.then_some(property.value).and_then(parse);
        if parsed.is_none() {
            self.reject(property, mend);
        }
        parsed
    }

    pub fn require(&mut self, property: &Property, what: &str) {
        #[cfg(test)]
        note(property, Asked::Required);
        if property.is_omitted() && !self.has_no_properties {
            self.problems.push(format!("{} is missing or empty: give {what}", property.path));
        }
    }

    /// Checks that `property` is a map with no keys but `known`.
    pub fn map(&mut self, property: &Property, known: &[&str]) {
        #[cfg(test)]
        note(property, Asked::Map(known.iter().map(|key| key.to_string()).collect()));
        let mend = format!("give a map of {}", known.join(", "));
        let keys =
            self.read(property, &mend, |value| Some(value.as_object()?.keys().cloned().collect::<Vec<_>>()));
        for key in keys.into_iter().flatten().filter(|key| !known.contains(&key.as_str())) {
            let mend = match known.iter().find(|name| name.eq_ignore_ascii_case(key.trim())) {
                Some(name) => format!("write it as {name}"),
                None => format!("remove it, or use one of {}", known.join(", ")),
            };
            let path = quote(&property.field(&key).path.into());
            self.problems.push(format!("{path} is not a known property: {mend}"));
        }
    }

    pub fn list<'a>(&mut self, property: &Property<'a>) -> Vec<Property<'a>> {
        #[cfg(test)]
        note(property, Asked::List);
        self.read(property, "give a list", |value| value.as_array().map(drop));
        let items = property.value.as_array().into_iter().flatten().enumerate();
        items.map(|(index, value)| Property { path: format!("{}[{index}]", property.path), value }).collect()
    }

    pub fn text(&mut self, property: &Property) -> Option<String> {
        #[cfg(test)]
        note(property, Asked::NameOrArn);
        self.read(property, "give one name or ARN", text_of)
    }

    pub fn number(&mut self, property: &Property, range: RangeInclusive<u32>) -> Option<u32> {
        #[cfg(test)]
        note(property, Asked::Number(*range.start(), *range.end()));
        let mend = format!("give a whole number from {} to {}", range.start(), range.end());
        self.read(property, &mend, |value| whole_number(value).filter(|number| range.contains(number)))
    }

    pub fn boolean(&mut self, property: &Property) -> Option<bool> {
        #[cfg(test)]
        note(property, Asked::Boolean);
        self.read(property, "give true or false", |value| text_of(value)?.to_ascii_lowercase().parse().ok())
    }

    pub fn choice<T: FromStr + VariantNames>(&mut self, property: &Property) -> Option<T> {
        #[cfg(test)]
        note(property, Asked::OneOf(T::VARIANTS));
        let mend = format!("give one of {}", T::VARIANTS.join(", "));
        self.read(property, &mend, |value| text_of(value)?.parse().ok())
    }
}
