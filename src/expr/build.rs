//! Constructors that choose each operation's types as MySQL does, and cast the operands to them.

use std::sync::Arc;

use super::{Arithmetic, CastMode, Comparison, Expr, InList, Kernel, Kind, Op, convert};
use crate::types::{Collation, Encoding, Family, MAX_PRECISION, MAX_SCALE, Type, Value, json};
use crate::vector::Vector;

/// The digits that a division adds to its dividend's scale (`div_precision_increment`).
const DIVISION_DIGITS: u8 = 4;

impl Expr {
    /// A conversion that the user did not write. None is needed if the stored values would stay
    /// as they are, so the result may have another type of the same encoding.
    pub fn cast(self, ty: Type) -> Self {
        let same = match (self.ty, ty) {
            (Type::Json, Type::Json) => true,
            (_, Type::Json) | (Type::Null, _) => false,
            (from, _) => from.encoding() == ty.encoding(),
        };
        if same {
            self
        } else {
            self.cast_as(ty, CastMode::Implicit)
        }
    }

    /// As `cast`, and the result has exactly this type.
    pub fn retype(self, ty: Type) -> Self {
        match self.cast(ty) {
            cast if cast.ty == ty => cast,
            cast => cast.cast_as(ty, CastMode::Implicit),
        }
    }

    pub fn cast_as(self, ty: Type, mode: CastMode) -> Self {
        let literal = self.as_literal().is_some();
        let cast = Self::call(Op::Cast(mode), vec![self], ty);
        if literal { cast.folded() } else { cast }
    }

    /// The literal that it comes to, if it is constant.
    pub fn folded(self) -> Self {
        match self.constant() {
            Some(value) => Self::literal(value, self.ty),
            None => self,
        }
    }

    pub fn into_number(self) -> Self {
        let ty = self.ty.as_number();
        self.retype(ty)
    }

    /// As a string, in its own collation if it has one.
    pub fn into_text(self) -> Self {
        let ty = if matches!(self.ty, Type::Bit(_)) {
            Type::BINARY
        } else {
            Type::common_text([self.ty])
        };
        self.cast(ty)
    }

    /// As 1, 0 or NULL.
    pub fn into_condition(self) -> Self {
        if self.is_condition() {
            self
        } else {
            Self::compare(Comparison::Ne, self.into_number(), Self::int(0))
        }
    }

    /// What ORDER BY sorts it by.
    pub fn into_sort_key(self) -> Self {
        match self.ty {
            Type::Enum(_) | Type::Set(_) => self.cast(Type::UNSIGNED),
            Type::Json => self.json_key(),
            _ => self,
        }
    }

    fn json_key(self) -> Self {
        let kernel = Kernel::text("json_sort_key", |row, out| {
            json::read(row.bytes(0)).map(|document| json::write_sort_key(&document, out))
        });
        kernel.call(vec![self.into_json()], Type::BINARY)
    }

    /// As a JSON value. A string becomes a JSON string; it is not parsed.
    pub fn into_json(self) -> Self {
        // A column of this type is a TINYINT, and holds numbers.
        let test = matches!(self.kind, Kind::Literal(_) | Kind::Call(Op::Kernel(_), _));
        if self.is_condition() || (self.ty == Type::BOOL && test) {
            let kernel = Kernel::of("json_bool", Family::Bytes, |row| {
                (row.int(0) != 0).to_string()
            });
            kernel.call(vec![self], Type::Json)
        } else {
            self.cast(Type::Json)
        }
    }

    pub fn and(conditions: Vec<Self>) -> Self {
        Self::connect(Op::And, conditions)
    }

    pub fn or(conditions: Vec<Self>) -> Self {
        Self::connect(Op::Or, conditions)
    }

    fn connect(op: Op, conditions: Vec<Self>) -> Self {
        let mut parts: Vec<Self> = conditions
            .into_iter()
            .flat_map(|c| c.into_condition().split(&op))
            .collect();
        match parts.len() {
            0 => Self::bool(op == Op::And),
            1 => parts.remove(0),
            _ => Self::call(op, parts, Type::BOOL),
        }
    }

    /// NOT, moved inwards so that pruning and the optimizer see plain comparisons.
    pub fn negated(self) -> Self {
        let each = |args: Vec<Self>| args.into_iter().map(Self::negated).collect();
        let condition = self.into_condition();
        match condition.kind {
            Kind::Call(Op::And, args) => Self::or(each(args)),
            Kind::Call(Op::Or, args) => Self::and(each(args)),
            Kind::Call(Op::Not, args) => Self::and(args),
            Kind::Call(Op::Compare(comparison), args) if comparison != Comparison::NullSafeEq => {
                Self::call(Op::Compare(comparison.opposite()), args, Type::BOOL)
            }
            _ => Self::call(Op::Not, vec![condition], Type::BOOL),
        }
    }

    pub fn null_test(self) -> Self {
        Self::call(Op::IsNull, vec![self], Type::BOOL)
    }

    /// `IS TRUE`: never NULL.
    pub fn true_test(self) -> Self {
        Self::compare(
            Comparison::NullSafeEq,
            self.into_condition(),
            Self::bool(true),
        )
    }

    pub fn compare(comparison: Comparison, left: Self, right: Self) -> Self {
        let (left, right) = Self::comparable(left, right);
        Self::call(Op::Compare(comparison), vec![left, right], Type::BOOL)
    }

    /// The two operands in one encoding.
    pub fn comparable(left: Self, right: Self) -> (Self, Self) {
        if left.ty == Type::Json || right.ty == Type::Json {
            return (left.json_key(), right.json_key());
        }
        let (left_ty, right_ty) = (left.ty, right.ty);
        let (left, right) = (left.beside(right_ty), right.beside(left_ty));
        let ty = left.comparison_type(&right);
        if left.ty.encoding() == ty.encoding() && right.ty.encoding() == ty.encoding() {
            return (left, right);
        }
        // Converting the constant instead leaves the column bare, for pruning and fast filters.
        match (right.exactly_as(left.ty), left.exactly_as(right.ty)) {
            (Some(constant), _) => (left, constant),
            (_, Some(constant)) => (constant, right),
            _ => (left.compared_as(ty), right.compared_as(ty)),
        }
    }

    /// Beside a YEAR, a constant of two digits is a year too.
    fn beside(self, other: Type) -> Self {
        let short = |value: Value| matches!(value, Value::Float(0.0..=99.0));
        match other {
            Type::Year
                if self
                    .clone()
                    .cast(Type::DOUBLE)
                    .constant()
                    .is_some_and(short) =>
            {
                self.cast_as(Type::Year, CastMode::Store)
            }
            _ => self,
        }
    }

    /// Strings and numbers are all compared in one way, which the three choose together.
    pub fn between(self, low: Self, high: Self) -> Self {
        let types = [self.ty, low.ty, high.ty];
        let plain = types
            .iter()
            .all(|ty| matches!(ty, Type::Text(_) | Type::Null) || ty.is_number());
        let subject = match self.ty {
            Type::Text(_) if plain && types.iter().any(|ty| ty.is_number()) => self.into_number(),
            Type::Text(own) if plain && Type::common_text(types).collation() != own.collation => {
                self.retype(Type::common_text(types))
            }
            _ => self,
        };
        let above = Self::compare(Comparison::Ge, subject.clone(), low);
        Self::and(vec![above, Self::compare(Comparison::Le, subject, high)])
    }

    fn compared_as(self, ty: Type) -> Self {
        if self.ty.encoding() == ty.encoding() && self.ty != Type::Null {
            self
        } else if ty.is_temporal() && !self.ty.is_temporal() {
            // What is no date compares as the zero date, which is what a column would store for it.
            self.cast_as(ty, CastMode::Store)
        } else {
            self.cast(ty)
        }
    }

    fn comparison_type(&self, other: &Self) -> Type {
        let (a, b) = (self.ty, other.ty);
        match (a, b) {
            (Type::Null, ty) | (ty, Type::Null) => ty,
            (Type::Date, Type::Date) => Type::Date,
            _ if a.is_string() && b.is_string() => Type::common_text([a, b]),
            (Type::Time(_), ty) | (ty, Type::Time(_)) if !ty.has_date() && !ty.is_number() => {
                Type::Time(6)
            }
            _ if a.has_date() || b.has_date() => Type::DateTime(6),
            _ => match (a.as_number(), b.as_number()) {
                (Type::Float { .. }, _) | (_, Type::Float { .. }) => Type::DOUBLE,
                (a, b) => {
                    let stored = a.stored_scale().max(b.stored_scale());
                    Type::decimal_with(MAX_PRECISION, stored, stored)
                }
            },
        }
    }

    /// A constant as a literal of the exact type `ty`, if that changes no comparison.
    fn exactly_as(&self, ty: Type) -> Option<Self> {
        let readable = self.ty.is_exact_number() || matches!(self.ty, Type::Text(_));
        let wide = match ty {
            _ if ty.is_exact_number() && readable => Type::decimal_with(35, 30, 36),
            Type::Date if readable || self.ty.has_date() => Type::DateTime(6),
            _ => return None,
        };
        let original = Vector::constant(&self.constant()?, self.ty.family(), 1);
        let to = |vector: &Vector, from: Type, to: Type| {
            convert(vector, from, to, CastMode::Store)
                .ok()
                .filter(|(_, flaw)| flaw.is_none())
                .map(|(v, _)| v)
        };
        let (widened, narrowed) = (to(&original, self.ty, wide)?, to(&original, self.ty, ty)?);
        let exact = to(&narrowed, ty, wide)?.value(0) == widened.value(0);
        exact.then(|| Self::literal(narrowed.value(0), ty))
    }

    /// `self IN (items)`. The constant items that compare with `self` as it stands become one list.
    pub fn in_list(self, items: Vec<Self>) -> Self {
        let mut lists: Vec<(Self, Vec<_>)> = Vec::new();
        let mut tests = Vec::new();
        for item in items {
            let (subject, item) = Self::comparable(self.clone(), item);
            match (
                item.constant(),
                lists.iter_mut().find(|(own, _)| *own == subject),
            ) {
                (Some(value), Some((_, values))) => values.push(value),
                (Some(value), None) => lists.push((subject, vec![value])),
                (None, _) => tests.push(Self::compare(Comparison::Eq, subject, item)),
            }
        }
        let lists = lists
            .into_iter()
            .map(|(subject, values)| subject.in_values(values));
        Self::or(lists.chain(tests).collect())
    }

    /// `self IN (values)`, which are in its own encoding.
    pub fn in_values(self, mut values: Vec<Value>) -> Self {
        if values.len() == 1 {
            let only = Self::literal(values.remove(0), self.ty);
            return Self::call(Op::Compare(Comparison::Eq), vec![self, only], Type::BOOL);
        }
        Self::call(
            Op::In(Arc::new(InList::new(values, self.ty))),
            vec![self],
            Type::BOOL,
        )
    }

    pub fn like(self, pattern: Self, escape: char) -> Self {
        let ty = Type::common_text([self.ty, pattern.ty]);
        Self::call(
            Op::Like(escape),
            vec![self.cast(ty), pattern.cast(ty).folded()],
            Type::BOOL,
        )
    }

    /// The type that holds all of `exprs`.
    pub fn common_type<'a>(exprs: impl IntoIterator<Item = &'a Self>) -> Type {
        exprs
            .into_iter()
            .fold(Type::Null, |ty, expr| ty.merge(expr.ty))
    }

    pub fn case(branches: Vec<(Self, Self)>, otherwise: Self) -> Self {
        let ty = Self::common_type(
            branches
                .iter()
                .map(|(_, result)| result)
                .chain([&otherwise]),
        );
        let branches = branches
            .into_iter()
            .flat_map(|(when, then)| [when.into_condition(), then.cast(ty)]);
        Self::call(Op::Case, branches.chain([otherwise.cast(ty)]).collect(), ty)
    }

    pub fn coalesce(args: Vec<Self>) -> Self {
        let ty = Self::common_type(&args);
        Self::call(
            Op::Coalesce,
            args.into_iter().map(|arg| arg.cast(ty)).collect(),
            ty,
        )
    }

    pub fn arithmetic(op: Arithmetic, left: Self, right: Self) -> Self {
        use Arithmetic::{Add, Divide, IntegerDivide, Modulo, Multiply, Subtract};
        // DIV works in decimal, so that 0.3e0 DIV 0.1e0 is 3.
        // As a decimal, a time or a datetime neither overflows nor takes on the other side's UNSIGNED.
        let wide = op == Multiply || left.ty.is_unsigned() || right.ty.is_unsigned();
        let number = |expr: Self| match expr.ty.as_number() {
            _ if wide && expr.ty.is_temporal() && expr.ty != Type::Date => {
                let ty = Type::decimal(expr.ty.whole_digits(), expr.ty.scale());
                expr.cast(ty)
            }
            Type::Float { .. } if op == IntegerDivide => {
                expr.cast(Type::decimal(MAX_PRECISION, MAX_SCALE))
            }
            _ => expr.into_number(),
        };
        let (left, right) = (number(left), number(right));
        let (a, b) = (left.ty, right.ty);
        let integer = |unsigned: bool| Type::Int { bytes: 8, unsigned };
        let (scale, stored) = (
            a.scale().max(b.scale()),
            a.stored_scale().max(b.stored_scale()),
        );
        let whole = a.whole_digits().max(b.whole_digits());
        let floating = a.family() == Family::Float || b.family() == Family::Float;
        let ty = match op {
            IntegerDivide => integer(a.is_unsigned() || b.is_unsigned()),
            _ if floating => {
                let fixed = |ty: Type| !matches!(ty, Type::Float { scale: None, .. });
                let scale = if op == Divide {
                    scale + DIVISION_DIGITS
                } else {
                    scale
                };
                Type::Float {
                    single: false,
                    scale: (fixed(a) && fixed(b) && scale <= 30).then_some(scale),
                }
            }
            Divide => quotient_type(a, b),
            Modulo if a.is_integer() && b.is_integer() => integer(a.is_unsigned()),
            _ if a.is_integer() && b.is_integer() => integer(a.is_unsigned() || b.is_unsigned()),
            Add | Subtract | Modulo => Type::decimal_with(whole + 1, scale, stored),
            Multiply => Type::decimal_with(
                a.whole_digits() + b.whole_digits(),
                a.scale() + b.scale(),
                a.stored_scale() + b.stored_scale(),
            ),
        };
        let operand = |expr: Self| match op {
            _ if floating && expr.ty.encoding() != Encoding::Float => expr.cast(Type::DOUBLE),
            Multiply | Divide => expr,
            _ if floating || expr.ty.stored_scale() == stored => expr,
            _ => expr.cast(Type::decimal_with(whole, scale, stored)),
        };
        Self::call(Op::Arithmetic(op), vec![operand(left), operand(right)], ty)
    }

    pub fn minus(self) -> Self {
        let operand = self.into_number();
        if let Type::Float { scale, .. } = operand.ty {
            let ty = Type::Float {
                single: false,
                scale,
            };
            return Kernel::of("-", Family::Float, |row| -row.float(0)).call(vec![operand], ty);
        }
        // The negative of a constant beyond BIGINT is a decimal, and of any other integer is signed.
        let beyond = operand
            .constant()
            .is_some_and(|value| value.as_i128().is_some_and(|v| v > 1 << 63));
        let ty = match operand.ty {
            _ if beyond && operand.ty.is_integer() => Type::decimal(20, 0),
            ty if ty.is_integer() => Type::BIGINT,
            ty => ty,
        };
        let literal = operand.as_literal().is_some();
        let zero = Self::literal(Value::int(0), ty);
        let negative = Self::call(
            Op::Arithmetic(Arithmetic::Subtract),
            vec![zero, operand],
            ty,
        );
        if literal { negative.folded() } else { negative }
    }

    /// As bytes, so that only identical strings are equal.
    pub fn into_identity(self) -> Self {
        let loose = self.ty.is_string() && self.ty.collation() != Collation::Binary;
        if loose { self.cast(Type::BINARY) } else { self }
    }
}

/// MySQL divides in words of nine digits, and keeps every digit of the words that it fills.
fn quotient_type(dividend: Type, divisor: Type) -> Type {
    let (a, b) = (dividend.stored_scale(), divisor.stored_scale());
    let filled = a.next_multiple_of(9) + b.next_multiple_of(9);
    let stored = filled.max(a + b + DIVISION_DIGITS).next_multiple_of(9);
    Type::decimal_with(
        dividend.whole_digits() + divisor.scale(),
        dividend.scale() + DIVISION_DIGITS,
        stored,
    )
}
