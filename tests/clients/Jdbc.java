import java.math.BigDecimal;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Time;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;

/**
 * Uses a server as a Java application and a database browser would, and prints what it sees.
 *
 * <p>The argument is a JDBC URL. The program works in a database of its own, which it drops at the end.
 */
public class Jdbc {
    private static final String DATABASE = "jdbc_shop";

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            createTables(connection);
            writeAndReadEachType(connection);
            runBatches(connection);
            runTransactions(connection);
            describeTables(connection.getMetaData());
            describeServer(connection.getMetaData());
            execute(connection, "DROP DATABASE " + DATABASE);
        }
    }

    private static void createTables(Connection connection) throws SQLException {
        execute(connection, "CREATE DATABASE " + DATABASE);
        connection.setCatalog(DATABASE);
        execute(connection, """
            CREATE TABLE customers (
              id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20) NOT NULL COMMENT 'in full',
              vip BOOLEAN DEFAULT 0, credit DECIMAL(10, 2), score DOUBLE, born DATE, seen DATETIME(6),
              wakes TIME, photo BLOB, notes TEXT, UNIQUE KEY by_name (name)
            ) COMMENT 'who buys'""");
        execute(connection, """
            CREATE TABLE orders (
              customer BIGINT NOT NULL, line INT NOT NULL, amount INT UNSIGNED,
              PRIMARY KEY (customer, line), KEY by_amount (amount),
              CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customers (id)
                ON DELETE CASCADE ON UPDATE RESTRICT
            )""");
        execute(connection, "CREATE VIEW names AS SELECT name FROM customers");
    }

    private static void writeAndReadEachType(Connection connection) throws SQLException {
        String sql = "INSERT INTO customers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        try (PreparedStatement insert = connection.prepareStatement(sql, Statement.RETURN_GENERATED_KEYS)) {
            insert.setString(1, "O'Neil \\ \u8868 \ud83d\ude00");
            insert.setBoolean(2, true);
            insert.setBigDecimal(3, new BigDecimal("-12345678.90"));
            insert.setDouble(4, 0.1 + 0.2);
            insert.setDate(5, Date.valueOf("2000-02-29"));
            insert.setTimestamp(6, Timestamp.valueOf("2024-01-02 03:04:05.000678"));
            insert.setTime(7, Time.valueOf("06:30:00"));
            insert.setBytes(8, new byte[] {0, -1, '\'', '\\'});
            insert.setNull(9, Types.LONGVARCHAR);
            System.out.println("inserted: " + insert.executeUpdate());
            print("generated key", insert.getGeneratedKeys());
        }

        try (PreparedStatement select = connection.prepareStatement("SELECT * FROM customers WHERE id = ?")) {
            select.setLong(1, 1);
            ResultSet rows = select.executeQuery();
            ResultSetMetaData columns = rows.getMetaData();
            rows.next();
            for (int i = 1; i <= columns.getColumnCount(); i++) {
                Object value = rows.getObject(i);
                System.out.printf("%s.%s %s nullable=%d auto=%b: %s%n",
                    columns.getTableName(i), columns.getColumnName(i), columns.getColumnClassName(i),
                    columns.isNullable(i), columns.isAutoIncrement(i),
                    value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value);
            }
        }
    }

    private static void runBatches(Connection connection) throws SQLException {
        String sql = "INSERT INTO customers (name) VALUES (?)";
        try (PreparedStatement insert = connection.prepareStatement(sql, Statement.RETURN_GENERATED_KEYS)) {
            for (String name : List.of("Ann", "Bo", "Cy")) {
                insert.setString(1, name);
                insert.addBatch();
            }
            System.out.println("batch: " + insert.executeBatch().length);
            print("generated keys", insert.getGeneratedKeys());
        }

        try (PreparedStatement insert = connection.prepareStatement("INSERT INTO orders VALUES (?, ?, ?)")) {
            for (int line = 0; line < 30; line++) {
                insert.setLong(1, 2 + line % 3);
                insert.setInt(2, line);
                insert.setLong(3, 4_000_000_000L + line);
                insert.addBatch();
            }
            insert.executeBatch();

            // There is no such customer.
            insert.setLong(1, 99);
            insert.addBatch();
            insert.executeBatch();
        } catch (BatchUpdateException error) {
            System.out.println("refused: " + error.getErrorCode() + " " + error.getSQLState());
        }

        // An update counts the rows that it finds, even if it leaves them as they were.
        try (Statement statement = connection.createStatement()) {
            statement.addBatch("UPDATE orders SET amount = amount WHERE customer = 2");
            statement.addBatch("DELETE FROM customers WHERE name = 'Cy'");
            System.out.println("counts: " + Arrays.toString(statement.executeBatch()));
            print("totals", statement.executeQuery("SELECT customer, SUM(amount) FROM orders GROUP BY 1 ORDER BY 1"));
            statement.setMaxRows(2);
            print("first two", statement.executeQuery("SELECT line FROM orders ORDER BY line"));
        }
    }

    private static void runTransactions(Connection connection) throws SQLException {
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        System.out.println("isolation: " + connection.getTransactionIsolation());
        connection.setAutoCommit(false);
        execute(connection, "DELETE FROM orders");
        connection.rollback();

        execute(connection, "DELETE FROM orders WHERE customer = 2");
        Savepoint savepoint = connection.setSavepoint();
        execute(connection, "DELETE FROM orders");
        connection.rollback(savepoint);
        connection.commit();
        connection.setAutoCommit(true);
        try (Statement statement = connection.createStatement()) {
            print("orders left", statement.executeQuery("SELECT COUNT(*) FROM orders"));
        }
        System.out.println("valid: " + connection.isValid(30));
    }

    private static void describeTables(DatabaseMetaData meta) throws SQLException {
        String[] foreignKey = {
            "FK_NAME", "FKTABLE_NAME", "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME", "KEY_SEQ", "DELETE_RULE"};
        print("tables", meta.getTables(DATABASE, null, "%", null), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
        print("columns", meta.getColumns(DATABASE, null, "%", "%"), "TABLE_NAME", "COLUMN_NAME", "DATA_TYPE",
            "TYPE_NAME", "COLUMN_SIZE", "DECIMAL_DIGITS", "CHAR_OCTET_LENGTH", "IS_NULLABLE", "COLUMN_DEF",
            "IS_AUTOINCREMENT", "REMARKS");
        print("primary key", meta.getPrimaryKeys(DATABASE, null, "orders"), "COLUMN_NAME", "KEY_SEQ");
        print("imported keys", meta.getImportedKeys(DATABASE, null, "orders"), foreignKey);
        print("exported keys", meta.getExportedKeys(DATABASE, null, "customers"), foreignKey);
        print("cross reference", meta.getCrossReference(DATABASE, null, "customers", DATABASE, null, "orders"),
            foreignKey);
        print("indexes", meta.getIndexInfo(DATABASE, null, "orders", false, true),
            "INDEX_NAME", "NON_UNIQUE", "ORDINAL_POSITION", "COLUMN_NAME");
        print("row identifier", meta.getBestRowIdentifier(DATABASE, null, "orders", 0, true), "COLUMN_NAME");
        print("version columns", meta.getVersionColumns(DATABASE, null, "orders"));
        print("table privileges", meta.getTablePrivileges(DATABASE, null, "%"));
        print("column privileges", meta.getColumnPrivileges(DATABASE, null, "orders", "%"));
    }

    private static void describeServer(DatabaseMetaData meta) throws SQLException {
        System.out.println("product: " + meta.getDatabaseProductName());
        System.out.println("has the catalog: " + column(meta.getCatalogs(), "TABLE_CAT").contains(DATABASE));
        System.out.println("has DECIMAL: " + column(meta.getTypeInfo(), "TYPE_NAME").contains("DECIMAL"));
        print("schemas", meta.getSchemas());
        print("procedures", meta.getProcedures(DATABASE, null, "%"));
        print("procedure columns", meta.getProcedureColumns(DATABASE, null, "%", "%"));
        print("functions", meta.getFunctions(DATABASE, null, "%"));
        print("function columns", meta.getFunctionColumns(DATABASE, null, "%", "%"));
        print("user-defined types", meta.getUDTs(DATABASE, null, "%", null));
    }

    private static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    private static List<String> column(ResultSet rows, String name) throws SQLException {
        List<String> values = new ArrayList<>();
        while (rows.next()) {
            values.add(rows.getString(name));
        }
        return values;
    }

    /** Prints the named columns of each row, or all columns if none is named. */
    private static void print(String title, ResultSet rows, String... names) throws SQLException {
        System.out.println(title + ":");
        while (rows.next()) {
            List<String> values = new ArrayList<>();
            int count = names.length > 0 ? names.length : rows.getMetaData().getColumnCount();
            for (int i = 0; i < count; i++) {
                values.add(names.length > 0 ? rows.getString(names[i]) : rows.getString(i + 1));
            }
            System.out.println("  " + values);
        }
    }
}
