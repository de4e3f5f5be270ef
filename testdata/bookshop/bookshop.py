"""A made-up bookshop on SQLAlchemy's ORM, which docs/serve.md takes from a recording to advice.

Usage: python bookshop.py [URL]
"""

import random
import sys
from decimal import Decimal

from sqlalchemy import ForeignKey, Numeric, String, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, joinedload, mapped_column, relationship

DEFAULT_URL = "mysql+pymysql://root@127.0.0.1:2881/test"
CUSTOMERS = 200
BOOKS = 50
VISITS = 500


class Base(DeclarativeBase):
    type_annotation_map = {str: String(100), Decimal: Numeric(10, 2)}


class Customer(Base):
    __tablename__ = "customers"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    spent: Mapped[Decimal] = mapped_column(default=0)


class Book(Base):
    __tablename__ = "books"

    id: Mapped[int] = mapped_column(primary_key=True)
    title: Mapped[str]
    price: Mapped[Decimal]


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[int] = mapped_column(ForeignKey(Customer.id), index=True)
    book_id: Mapped[int] = mapped_column(ForeignKey(Book.id))
    book: Mapped[Book] = relationship()


def open_shop(session: Session) -> None:
    session.add_all(Customer(id=n, name=f"Reader {n}") for n in range(1, CUSTOMERS + 1))
    session.add_all(Book(id=n, title=f"Volume {n}", price=5 + n) for n in range(1, BOOKS + 1))


def buy(session: Session, customer_id: int, book_id: int) -> None:
    customer = session.get_one(Customer, customer_id, with_for_update=True)
    book = session.get_one(Book, book_id)
    customer.spent += book.price
    session.add(Order(customer_id=customer.id, book=book))


def bought_titles(session: Session, customer_id: int) -> list[str]:
    orders = select(Order).where(Order.customer_id == customer_id).options(joinedload(Order.book))
    return [order.book.title for order in session.scalars(orders)]


def main(url: str) -> None:
    engine = create_engine(url)
    Base.metadata.drop_all(engine)
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        open_shop(session)

    # Each visitor buys a book, and then looks at all that they have bought.
    chance = random.Random(1)
    shown = 0
    for _ in range(VISITS):
        customer_id = chance.randint(1, CUSTOMERS)
        with Session(engine) as session, session.begin():
            buy(session, customer_id, chance.randint(1, BOOKS))
        with Session(engine) as session:
            shown += len(bought_titles(session, customer_id))
    print(f"Sold {VISITS} books, and showed {shown} titles.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else DEFAULT_URL)
