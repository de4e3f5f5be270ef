//! PyMySQL, SQLAlchemy and Django.
