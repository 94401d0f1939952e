//! A parsed message: its nodes in one flat list, with text borrowed from the input.

use crate::model::{order, same_bytes};
use std::borrow::Cow;
use std::cell::OnceCell;

/// Looking through this many children is quicker than indexing them.
const MOST_SCANNED: usize = 32;

pub struct Node<'a> {
    /// Empty unless it is a member of an object.
    pub key: Cow<'a, str>,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    /// With its spelling, which a name or an id must keep.
    Float(f64, &'a str),
    Text(Cow<'a, str>),
    Array(Container<'a>),
    Object(Container<'a>),
}

pub struct Container<'a> {
    pub written: &'a str,
    /// How many nodes follow that belong to it, at any depth.
    pub descendants: u32,
    pub children: u32,
    /// Where its children are, ordered by key. It is made when a wide one is first searched.
    pub index: OnceCell<Box<[u32]>>,
}

/// One value, with all that it holds.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    node: &'a Node<'a>,
    descendants: &'a [Node<'a>],
}

#[derive(Clone)]
pub struct Children<'a>(&'a [Node<'a>]);

impl<'a> Iterator for Children<'a> {
    type Item = Json<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Json<'a>> {
        let (node, rest) = self.0.split_first()?;
        let count = match &node.content {
            Content::Array(inner) | Content::Object(inner) => inner.descendants as usize,
            _ => 0,
        };
        let descendants;
        (descendants, self.0) = rest.split_at_checked(count)?;
        Some(Json { node, descendants })
    }
}

impl<'a> Json<'a> {
    /// The value that starts at the first of `nodes`.
    #[inline(always)]
    pub fn first_of(nodes: &'a [Node<'a>]) -> Option<Self> {
        Children(nodes).next()
    }

    #[inline(always)]
    pub fn key(self) -> &'a str {
        &self.node.key
    }

    #[inline(always)]
    pub fn content(self) -> &'a Content<'a> {
        &self.node.content
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        matches!(self.content(), Content::Null)
    }

    #[inline(always)]
    pub fn is_object(self) -> bool {
        matches!(self.content(), Content::Object(_))
    }

    #[inline(always)]
    pub fn is_array(self) -> bool {
        matches!(self.content(), Content::Array(_))
    }

    #[inline(always)]
    pub fn as_str(self) -> Option<&'a str> {
        match self.content() {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        match self.content() {
            Content::Boolean(on) => Some(*on),
            _ => None,
        }
    }

    pub fn as_f64(self) -> Option<f64> {
        match self.content() {
            Content::Integer(whole) => Some(*whole as f64),
            Content::Float(number, _) => Some(*number),
            _ => None,
        }
    }

    /// Also takes `192.0`.
    pub fn as_i64(self) -> Option<i64> {
        match self.content() {
            Content::Integer(whole) => Some(*whole),
            Content::Float(number, _) => {
                Some(*number as i64).filter(|whole| *whole as f64 == *number)
            }
            _ => None,
        }
    }

    /// None unless it is an object.
    #[inline(always)]
    pub fn members(self) -> Children<'a> {
        Children(if self.is_object() {
            self.descendants
        } else {
            &[]
        })
    }

    /// None unless it is an array.
    #[inline(always)]
    pub fn items(self) -> Children<'a> {
        Children(if self.is_array() {
            self.descendants
        } else {
            &[]
        })
    }

    /// Of two members with one key, the later counts, as in JavaScript.
    #[inline]
    pub fn get(self, key: &str) -> Option<Self> {
        let Content::Object(object) = self.content() else {
            return None;
        };
        if object.children as usize > MOST_SCANNED {
            return self.search(object, key);
        }
        let mut found = None;
        for member in self.members() {
            if same_bytes(member.key().as_bytes(), key.as_bytes()) {
                found = Some(member);
            }
        }
        found
    }

    /// A member that is there and not null.
    #[inline]
    pub fn given(self, key: &str) -> Option<Self> {
        self.get(key).filter(|member| !member.is_null())
    }

    pub fn item(self, position: usize) -> Option<Self> {
        match self.content() {
            Content::Array(array) if position > MOST_SCANNED => {
                self.child_at(*self.index(array).get(position)?)
            }
            _ => self.items().nth(position),
        }
    }

    fn search(self, object: &'a Container<'a>, key: &str) -> Option<Self> {
        let index = self.index(object);
        let end = index.partition_point(|place| *self.descendants[*place as usize].key <= *key);
        let member = self.child_at(index[end.checked_sub(1)?])?;
        (member.key() == key).then_some(member)
    }

    fn child_at(self, place: u32) -> Option<Self> {
        Self::first_of(&self.descendants[place as usize..])
    }

    fn index(self, container: &'a Container<'a>) -> &'a [u32] {
        container.index.get_or_init(|| {
            let mut places = vec![];
            let mut next = 0;
            for child in Children(self.descendants) {
                places.push(next);
                next += 1 + child.descendants.len() as u32;
            }
            order::sort_by_key(&mut places, |place| {
                (&self.descendants[*place as usize].key, *place)
            });
            places.into()
        })
    }

    /// As JSON text.
    pub fn written(self) -> Cow<'a, str> {
        match self.content() {
            Content::Null => "null".into(),
            Content::Boolean(on) => on.to_string().into(),
            Content::Integer(whole) => whole.to_string().into(),
            Content::Float(_, written) => (*written).into(),
            Content::Text(text) => format!("{text:?}").into(),
            Content::Array(inner) | Content::Object(inner) => inner.written.into(),
        }
    }
}
