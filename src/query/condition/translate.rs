//! Turns the SQL parser's tree into atoms, with every field resolved and every literal read.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::Bound::{Excluded, Included, Unbounded};

use sqlparser::ast::{BinaryOperator as Op, Expr, InTarget, UnaryOperator, Value, ValueWithSpan};

use super::atom::Negation;
use super::operand::{self, Literal, Operand};
use super::pattern::Pattern;
use super::subject::Subject;
use super::test::Wanted;
use super::{Atom, Clause, Condition};
use crate::dataset::Dataset;
use crate::model::{Error, Result, ValueType};

/// An operand's text.
fn text(mut expr: &Expr) -> Result<&str> {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    match expr {
        Expr::Value(ValueWithSpan {
            value: Value::Placeholder(text),
            ..
        }) => Ok(text),
        _ => Err(Error::invalid(
            "cannot read the condition: each operator takes a field and a value; join them with AND or OR",
        )),
    }
}

fn junction(all: bool, clauses: Vec<Clause>) -> Clause {
    if all {
        Clause::All(clauses)
    } else {
        Clause::Any(clauses)
    }
}

pub fn condition(dataset: &Dataset, tree: &Expr) -> Result<Condition> {
    let atoms = Vec::new();
    let mut reader = Reader { dataset, atoms };
    let root = reader.clause(tree, false)?;
    let atoms = reader.atoms;
    Ok(Condition { atoms, root })
}

struct Reader<'a> {
    dataset: &'a Dataset,
    atoms: Vec<Atom>,
}

impl Reader<'_> {
    fn clause(&mut self, expr: &Expr, not: bool) -> Result<Clause> {
        match expr {
            Expr::Nested(inner) => self.clause(inner, not),
            Expr::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } => self.clause(expr, !not),
            Expr::BinaryOp {
                op: joint @ (Op::And | Op::Or),
                ..
            } => {
                // A long chain leans to the left, and is walked without recursion.
                let (mut rest, mut parts) = (expr, Vec::new());
                while let Expr::BinaryOp { left, op, right } = rest
                    && op == joint
                {
                    parts.push(&**right);
                    rest = left;
                }
                parts.push(rest);
                let clauses = parts.iter().rev().map(|part| self.clause(part, not));
                Ok(junction(
                    (*joint == Op::And) != not,
                    clauses.collect::<Result<_>>()?,
                ))
            }
            _ => self.comparison(expr, not),
        }
    }

    fn comparison(&mut self, expr: &Expr, outer: bool) -> Result<Clause> {
        let not = |own: bool| Negation { own, outer };
        match expr {
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                let not = not(matches!(expr, Expr::IsNotNull(_)));
                Ok(self.add(Atom::is_null(self.dataset, self.field(inner)?, not)))
            }
            Expr::IsTrue(inner) | Expr::IsNotTrue(inner) => {
                self.flag(inner, "true", outer != matches!(expr, Expr::IsNotTrue(_)))
            }
            Expr::IsFalse(inner) | Expr::IsNotFalse(inner) => {
                self.flag(inner, "false", outer != matches!(expr, Expr::IsNotFalse(_)))
            }
            Expr::In {
                expr,
                target: InTarget::List(items),
                negated,
                ..
            } => self.among(expr, items, not(*negated)),
            Expr::Between {
                expr,
                negated,
                low,
                high,
            } => self.between(expr, low, high, not(*negated)),
            Expr::Like {
                negated,
                expr: left,
                pattern,
                escape_char,
                ..
            }
            | Expr::ILike {
                negated,
                expr: left,
                pattern,
                escape_char,
                ..
            } => {
                let escape = escape_char
                    .as_deref()
                    .map(text)
                    .transpose()?
                    .map(Literal::new);
                let any_case = matches!(expr, Expr::ILike { .. });
                let like = |text: &str| Pattern::like(text, escape.map(|e| e.bytes), any_case);
                self.matching(left, pattern, not(*negated), like)
            }
            Expr::BinaryOp { left, op, right } => match op {
                Op::Eq | Op::NotEq => self.ordered(left, &[Equal], right, not(*op == Op::NotEq)),
                Op::Lt => self.ordered(left, &[Less], right, not(false)),
                Op::LtEq => self.ordered(left, &[Less, Equal], right, not(false)),
                Op::Gt => self.ordered(left, &[Greater], right, not(false)),
                Op::GtEq => self.ordered(left, &[Greater, Equal], right, not(false)),
                _ => {
                    let any_case = matches!(op, Op::PGRegexIMatch | Op::PGRegexNotIMatch);
                    let not = not(matches!(op, Op::PGRegexNotMatch | Op::PGRegexNotIMatch));
                    self.matching(left, right, not, |text| Pattern::regex(text, any_case))
                }
            },
            _ => {
                let subject = self.field(expr)?;
                if !subject
                    .types(&self.dataset.schema)?
                    .contains(&ValueType::Boolean)
                {
                    let cause =
                        format_args!("{} is no boolean: compare it with a value", text(expr)?);
                    return Err(Error::invalid(cause));
                }
                self.test(subject, Wanted::equal([Literal::new("true")]), not(false))
            }
        }
    }

    fn field(&self, expr: &Expr) -> Result<Subject> {
        operand::field(&self.dataset.schema, text(expr)?)
    }

    fn value(&self, expr: &Expr) -> Result<Operand> {
        Operand::right(&self.dataset.schema, text(expr)?)
    }

    fn add(&mut self, atom: Atom) -> Clause {
        self.atoms.push(atom);
        Clause::Atom(self.atoms.len() - 1)
    }

    fn test(&mut self, subject: Subject, wanted: Wanted, not: Negation) -> Result<Clause> {
        Ok(self.add(Atom::test(self.dataset, subject, wanted, not)?))
    }

    /// `IS TRUE` and its kin, which are never unknown.
    fn flag(&mut self, field: &Expr, truth: &str, inverted: bool) -> Result<Clause> {
        let wanted = Wanted::equal([Literal::new(truth)]);
        let mut atom = Atom::test(self.dataset, self.field(field)?, wanted, Negation::NONE)?;
        atom.inverted = inverted;
        Ok(self.add(atom))
    }

    fn matching(
        &mut self,
        left: &Expr,
        pattern: &Expr,
        not: Negation,
        compile: impl FnOnce(&str) -> Result<Pattern>,
    ) -> Result<Clause> {
        let (subject, (pattern, is_bare)) = (self.field(left)?, Literal::inside(text(pattern)?));
        let wanted = match is_bare && pattern.eq_ignore_ascii_case("null") {
            true => Wanted::unknown(),
            false => Wanted::Pattern(compile(&pattern)?.into()),
        };
        self.test(subject, wanted, not)
    }

    /// `left` must stand in one of `orders` to `right`.
    fn ordered(
        &mut self,
        left: &Expr,
        orders: &[Ordering],
        right: &Expr,
        not: Negation,
    ) -> Result<Clause> {
        let mut orders = orders.to_vec();
        let (subject, other) = match (self.field(left), self.value(right)) {
            (_, Ok(Operand::Field(subject))) if operand::looks_literal(text(left)?) => {
                orders.iter_mut().for_each(|order| *order = order.reverse());
                (subject, self.value(left)?)
            }
            (subject, other) => (subject?, other?),
        };
        let wanted = match other {
            Operand::Field(other) => {
                return Ok(self.add(Atom::against(self.dataset, subject, &orders, other, not)?));
            }
            Operand::Null => Wanted::unknown(),
            Operand::Literal(literal) => {
                let bound = |open: Ordering| match (orders.contains(&open), orders.contains(&Equal))
                {
                    (true, _) => Unbounded,
                    (false, true) => Included(literal.clone()),
                    (false, false) => Excluded(literal.clone()),
                };
                Wanted::within((bound(Less), bound(Greater)))
            }
        };
        self.test(subject, wanted, not)
    }

    fn between(&mut self, left: &Expr, low: &Expr, high: &Expr, not: Negation) -> Result<Clause> {
        if let (Operand::Literal(low), Operand::Literal(high)) =
            (self.value(low)?, self.value(high)?)
        {
            return self.test(
                self.field(left)?,
                Wanted::within((Included(low), Included(high))),
                not,
            );
        }
        let is_field = |bound| matches!(self.value(bound), Ok(Operand::Field(_)));
        if is_field(low) || is_field(high) {
            self.refuse_repeated(left, "BETWEEN")?;
        }
        let not = not.as_outer();
        let above = self.ordered(left, &[Greater, Equal], low, not)?;
        let below = self.ordered(left, &[Less, Equal], high, not)?;
        Ok(junction(!not.outer, vec![above, below]))
    }

    /// Split into separate comparisons, `operator` could be met by a different value in each.
    fn refuse_repeated(&self, left: &Expr, operator: &str) -> Result<()> {
        match self.field(left) {
            Ok(subject) if subject.repeats(&self.dataset.schema) => Err(Error::invalid(
                format_args!("on a repeated field, {operator} takes only literals"),
            )),
            _ => Ok(()),
        }
    }

    fn among(&mut self, left: &Expr, items: &[Expr], not: Negation) -> Result<Clause> {
        let (mut literals, mut has_null) = (Vec::new(), false);
        for item in items {
            match self.value(item)? {
                Operand::Literal(literal) => literals.push(literal),
                Operand::Null => has_null = true,
                Operand::Field(_) => {
                    if not.own {
                        self.refuse_repeated(left, "NOT IN")?;
                    }
                    let not = not.as_outer();
                    let clauses = items
                        .iter()
                        .map(|item| self.ordered(left, &[Equal], item, not));
                    return Ok(junction(not.outer, clauses.collect::<Result<_>>()?));
                }
            }
        }
        self.test(
            self.field(left)?,
            Wanted::equal_or_unknown(literals, has_null),
            not,
        )
    }
}
