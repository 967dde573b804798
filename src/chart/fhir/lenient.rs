//! Values that real servers send in more shapes than the specification allows.

use std::{fmt, marker::PhantomData, ops::Deref};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::Value;

use super::{Coding, Concept, Quantity};

/// A list of objects, or one on its own, or null.
#[derive(Clone)]
pub struct Many<T>(pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ManyVisitor { from_text: |_| None, item: PhantomData }).map(Self)
    }
}

/// CodeableConcepts: a list or one, each of which may also be a bare Coding or a bare string.
#[derive(Clone, Default)]
pub struct Concepts(pub Vec<Concept>);

impl<'de> Deserialize<'de> for Concepts {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ManyVisitor { from_text: |text| Some(Concept::from_text(text)), item: PhantomData })
            .map(Self)
    }
}

struct ManyVisitor<T> {
    from_text: fn(&str) -> Option<T>,
    item: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ManyVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_unit<E>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        (self.from_text)(text).map(|item| vec![item]).ok_or_else(|| E::custom("expected an object"))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::with_capacity(1);
        while let Some(item) = list.next_element::<Option<T>>()? {
            items.extend(item);
        }
        Ok(items)
    }
}

impl Concept {
    fn from_text(text: &str) -> Self {
        Self { coding: Vec::new(), text: Some(text.to_owned()) }
    }
}

impl<'de> Deserialize<'de> for Concept {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ConceptVisitor)
    }
}

struct ConceptVisitor;

impl<'de> Visitor<'de> for ConceptVisitor {
    type Value = Concept;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a concept")
    }

    fn visit_str<E>(self, text: &str) -> Result<Concept, E> {
        Ok(Concept::from_text(text))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Concept, A::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fields {
            coding: Many<Coding>,
            /// A Coverage's class has a name where a concept has a text.
            #[serde(alias = "name")]
            text: Option<String>,
            system: Option<String>,
            code: Option<Text>,
            display: Option<String>,
        }
        let Fields { coding: Many(mut coding), text, system, code, display } =
            Fields::deserialize(MapAccessDeserializer::new(map))?;
        if code.is_some() || display.is_some() {
            coding.push(Coding { system, code, display });
        }
        Ok(Concept { coding, text })
    }
}

/// A string, or a number or boolean where a string belongs.
#[derive(Clone, Default)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::String(text) => Ok(Self(text)),
            Value::Bool(yes) => Ok(Self(if yes { "yes" } else { "no" }.into())),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(de::Error::custom("expected text")),
        }
    }
}

/// A number, or a string that is exactly one.
#[derive(Clone, Copy)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        number(&Value::deserialize(from)?).ok_or_else(|| de::Error::custom("expected a number"))
    }
}

fn number(value: &Value) -> Option<Number> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite()).map(Number)
}

/// A quantity whose value may be blank, or may carry its comparator, as in "<120".
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RawQuantity {
    value: Value,
    comparator: Option<String>,
    unit: Option<String>,
    system: Option<String>,
    code: Option<String>,
}

impl TryFrom<RawQuantity> for Quantity {
    type Error = &'static str;

    fn try_from(
        RawQuantity { mut value, mut comparator, unit, system, code }: RawQuantity,
    ) -> Result<Self, Self::Error> {
        if let Some(parts) = value.as_str().and_then(|text| crate::regex!(r"^\s*([<>]=?)(.+)$").captures(text)) {
            (comparator, value) = (Some(parts[1].to_owned()), parts[2].into());
        }
        let is_blank = value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        let value = if is_blank { None } else { Some(number(&value).ok_or("expected a number")?) };
        Ok(Self { value, comparator, unit, system, code })
    }
}

/// A boolean, or a string that spells one.
#[derive(Clone, Copy, Default)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = Option::<Value>::deserialize(from)?.unwrap_or(false.into());
        let flag = value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok());
        flag.map(Self).ok_or_else(|| de::Error::custom("expected true or false"))
    }
}

/// For a field that is not worth losing its resource over.
pub fn or_default<'de, D: Deserializer<'de>, T: de::DeserializeOwned + Default>(from: D) -> Result<T, D::Error> {
    Ok(T::deserialize(Value::deserialize(from)?).unwrap_or_default())
}

impl<T> Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl Deref for Concepts {
    type Target = [Concept];

    fn deref(&self) -> &[Concept] {
        &self.0
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
