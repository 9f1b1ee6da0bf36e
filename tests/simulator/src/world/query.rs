//! The cluster query language, as far as ids and attributes go (ECS guide, "cluster query language").

use std::collections::BTreeSet;
use std::iter::Peekable;
use std::str::SplitWhitespace;

use super::model::Tags;
use crate::error::{ApiError, ApiResult};

pub(crate) enum Query {
    Ids(BTreeSet<String>),
    /// With no values, the attribute only has to exist.
    Attribute {
        name: String,
        values: Option<BTreeSet<String>>,
    },
    Not(Box<Query>),
    All(Vec<Query>),
    Any(Vec<Query>),
}

type Words<'a> = Peekable<SplitWhitespace<'a>>;

impl Query {
    pub fn parse(text: &str) -> ApiResult<Self> {
        let spaced = ["(", ")", "[", "]", "==", "!="]
            .iter()
            .fold(text.replace(',', " "), |text, sign| text.replace(sign, &format!(" {sign} ")));
        let mut words = spaced.split_whitespace().peekable();
        let query = any(&mut words).filter(|_| words.peek().is_none());
        query.ok_or_else(|| ApiError::invalid(format!("Unable to parse the expression: {text}")))
    }

    pub fn matches(&self, id: &str, attributes: &Tags) -> bool {
        match self {
            Self::Ids(ids) => ids.contains(id),
            Self::Attribute { name, values } => attributes
                .get(name)
                .is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(value))),
            Self::Not(query) => !query.matches(id, attributes),
            Self::All(queries) => queries.iter().all(|query| query.matches(id, attributes)),
            Self::Any(queries) => queries.iter().any(|query| query.matches(id, attributes)),
        }
    }
}

fn any(words: &mut Words) -> Option<Query> {
    joined(words, ["or", "||"], |words| joined(words, ["and", "&&"], term, Query::All), Query::Any)
}

fn joined(
    words: &mut Words,
    operators: [&str; 2],
    part: fn(&mut Words) -> Option<Query>,
    join: fn(Vec<Query>) -> Query,
) -> Option<Query> {
    let mut parts = vec![part(words)?];
    while words.next_if(|word| operators.contains(word)).is_some() {
        parts.push(part(words)?);
    }
    if parts.len() == 1 { parts.pop() } else { Some(join(parts)) }
}

fn term(words: &mut Words) -> Option<Query> {
    let subject = match words.next()? {
        "(" => return any(words).filter(|_| words.next() == Some(")")),
        "not" | "!" => return Some(Query::Not(Box::new(term(words)?))),
        subject => subject,
    };
    let operator = words.next()?;
    let values = match operator {
        "==" | "equals" | "!=" | "not_equals" => Some([unquoted(words.next()?)].into()),
        "in" | "!in" | "not_in" => Some(list(words)?),
        "exists" | "!exists" | "not_exists" => None,
        _ => return None,
    };
    let query = match subject {
        "ec2InstanceId" => Query::Ids(values?),
        _ => Query::Attribute { name: subject.strip_prefix("attribute:")?.into(), values },
    };
    let is_negated = operator.starts_with('!') || operator.starts_with("not_");
    Some(if is_negated { Query::Not(Box::new(query)) } else { query })
}

fn list(words: &mut Words) -> Option<BTreeSet<String>> {
    words.next_if_eq(&"[")?;
    let values = std::iter::from_fn(|| words.next_if(|word| *word != "]")).map(unquoted).collect();
    words.next().map(|_| values)
}

fn unquoted(word: &str) -> String {
    word.trim_matches('\'').into()
}
