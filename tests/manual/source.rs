//! Reads the settings' types from their source, so that the executable carries nothing for the
//! manual's sake.

use std::fs;
use std::path::{Path, PathBuf};

use syn::{Attribute, Expr, ExprLit, GenericArgument, Item, Lit, Meta, PathArguments};

use super::files_under;
use crate::support::*;

const FOLDERS: [&str; 5] =
    ["agent/src/config", "cmd/notes/src", "cmd/repl/src", "cmd/text/src", "sandbox/src"];

/// A struct or an enum that derives `Deserialize`.
pub struct Declared {
    pub name: String,
    pub file: PathBuf,
    pub shape: Shape,
}

pub enum Shape {
    Table(Vec<Field>),
    Words(Vec<String>),
    /// It is parsed from a string.
    Text,
}

pub struct Field {
    /// Its key, and then its aliases.
    pub names: Vec<String>,
    /// The first paragraph of its doc comment.
    pub doc: String,
    pub kind: Type,
    pub is_required: bool,
}

/// A type's name, and those between its angle brackets.
pub struct Type(pub String, pub Vec<Type>);

pub struct Source(Vec<Declared>);

impl Source {
    pub fn read() -> Self {
        let mut all = Vec::new();
        for file in FOLDERS.iter().flat_map(|folder| files_under(&in_project(folder), "rs")) {
            let text = fs::read_to_string(&file).unwrap();
            if text.contains("Deserialize") {
                let items = syn::parse_file(&text).unwrap().items;
                all.extend(items.iter().filter_map(|item| declared(item, &file)));
            }
        }
        Self(all)
    }

    /// Of the types with this name, the nearest to `place`.
    pub fn find(&self, name: &str, place: &Path) -> Option<&Declared> {
        let shared = |file: &Path| file.iter().zip(place).take_while(|(a, b)| a == b).count();
        self.0.iter().filter(|it| it.name == name).max_by_key(|it| shared(&it.file))
    }
}

fn declared(item: &Item, file: &Path) -> Option<Declared> {
    let (name, attributes) = match item {
        Item::Struct(item) => (&item.ident, &item.attrs),
        Item::Enum(item) => (&item.ident, &item.attrs),
        _ => return None,
    };
    if !options(attributes, "derive").iter().any(|(name, _)| name.ends_with("Deserialize")) {
        return None;
    }
    let shape = match item {
        _ if serde(attributes, "try_from") == ["String"] => Shape::Text,
        Item::Struct(item) => {
            let has_default = !serde(attributes, "default").is_empty();
            Shape::Table(item.fields.iter().filter_map(|it| field(it, has_default)).collect())
        }
        Item::Enum(item) => {
            let case = serde(attributes, "rename_all").concat();
            let spell = |it: &syn::Variant| names(&it.attrs, in_case(&it.ident.to_string(), &case));
            Shape::Words(item.variants.iter().flat_map(spell).collect())
        }
        _ => return None,
    };
    Some(Declared { name: name.to_string(), file: file.into(), shape })
}

fn field(field: &syn::Field, has_default: bool) -> Option<Field> {
    let name = field.ident.as_ref()?.to_string().replace("r#", "");
    let kind = type_of(&field.ty);
    // That one stands in for a feature that is left out.
    if !serde(&field.attrs, "skip").is_empty() || kind.0 == "IgnoredAny" {
        return None;
    }
    let has_default = has_default || !serde(&field.attrs, "default").is_empty();
    let is_required = !has_default && kind.0 != "Option";
    Some(Field { names: names(&field.attrs, name), doc: doc(&field.attrs), kind, is_required })
}

fn type_of(written: &syn::Type) -> Type {
    let syn::Type::Path(written) = written else { return Type(String::new(), Vec::new()) };
    let last = written.path.segments.last().unwrap();
    let mut inner = Vec::new();
    if let PathArguments::AngleBracketed(arguments) = &last.arguments {
        for argument in &arguments.args {
            if let GenericArgument::Type(argument) = argument {
                inner.push(type_of(argument));
            }
        }
    }
    Type(last.ident.to_string(), inner)
}

fn names(attributes: &[Attribute], own: String) -> Vec<String> {
    let mut names = vec![serde(attributes, "rename").pop().unwrap_or(own)];
    names.extend(serde(attributes, "alias"));
    names
}

fn in_case(name: &str, case: &str) -> String {
    match case {
        "lowercase" => name.to_lowercase(),
        "UPPERCASE" => name.to_uppercase(),
        "kebab-case" => {
            let hyphenate = |c: char| if c.is_uppercase() { format!("-{c}") } else { c.into() };
            name.chars().map(hyphenate).collect::<String>()[1..].to_lowercase()
        }
        _ => name.into(),
    }
}

fn doc(attributes: &[Attribute]) -> String {
    let mut lines = Vec::new();
    for attribute in attributes.iter().filter(|it| it.path().is_ident("doc")) {
        if let Meta::NameValue(pair) = &attribute.meta
            && let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &pair.value
        {
            lines.push(line.value().trim().to_owned());
        }
    }
    lines.split(String::is_empty).next().unwrap().join(" ")
}

/// The values of one option in `#[serde(..)]`. A bare option has an empty one.
fn serde(attributes: &[Attribute], option: &str) -> Vec<String> {
    let options = options(attributes, "serde").into_iter();
    options.filter(|(name, _)| name == option).map(|(_, value)| value).collect()
}

fn options(attributes: &[Attribute], list: &str) -> Vec<(String, String)> {
    let mut options = Vec::new();
    for attribute in attributes.iter().filter(|it| it.path().is_ident(list)) {
        for option in attribute.meta.require_list().unwrap().tokens.to_string().split(',') {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            options.push((name.trim().into(), value.trim().trim_matches('"').into()));
        }
    }
    options
}
