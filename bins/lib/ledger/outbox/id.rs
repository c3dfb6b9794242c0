//! What a service calls a message or a topic.

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

/// The service's name for a message or a topic. Only the sink knows what it means.
///
/// A topic's id has to be a whole number.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceId(pub String);

impl ServiceId {
    /// The id as a number, if that number spells the same id again.
    pub fn as_number(&self) -> Option<i64> {
        let number = self.0.parse::<i64>().ok();
        number.filter(|number| number.to_string() == self.0)
    }
}

impl From<i64> for ServiceId {
    fn from(number: i64) -> ServiceId {
        ServiceId(number.to_string())
    }
}

/// A number is stored as one, so that it equals the same id in `subjects` and `orders`.
impl ToSql for ServiceId {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self.as_number() {
            Some(number) => number.to_sql(parameter),
            None => self.0.to_sql(parameter),
        }
    }
}

impl FromSql for ServiceId {
    fn column_result(stored: ValueRef) -> FromSqlResult<ServiceId> {
        match stored {
            ValueRef::Integer(number) => Ok(number.into()),
            _ => String::column_result(stored).map(ServiceId),
        }
    }
}
