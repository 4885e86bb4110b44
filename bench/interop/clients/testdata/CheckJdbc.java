import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDate;
import java.util.*;

/** Checks PostgreSQL's JDBC driver against the cluster at the HOST:PORT given. */
public class CheckJdbc {
    static void expect(Object got, String want) {
        if (!String.valueOf(got).equals(want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static List<String> rows(ResultSet result, String... columns) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (result.next()) {
            StringJoiner row = new StringJoiner("|");
            for (String column : columns) {
                row.add(String.valueOf(result.getObject(column)));
            }
            rows.add(row.toString());
        }
        return rows;
    }

    static void checkMetadata(DatabaseMetaData meta) throws SQLException {
        expect(meta.getDatabaseMajorVersion(), "18");
        expect(rows(meta.getCatalogs(), "TABLE_CAT"), "[quern]");
        expect(rows(meta.getSchemas(), "TABLE_SCHEM"), "[information_schema, pg_catalog, public, system]");
        expect(rows(meta.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE"),
                "[items|TABLE, cheap|VIEW]");
        expect(rows(meta.getColumns(null, "public", "items", "%"), "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE"),
                "[id|int4|4, name|text|12, price|numeric|2, day|date|91, tags|_int4|2003]");
        expect(rows(meta.getColumns(null, "public", "items", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS"), "[10|2]");
        expect(rows(meta.getPrimaryKeys(null, "public", "items")), "[]");
        expect(rows(meta.getImportedKeys(null, "public", "items")), "[]");
        expect(rows(meta.getExportedKeys(null, "public", "items")), "[]");
        expect(rows(meta.getIndexInfo(null, "public", "items", false, true)), "[]");
        expect(rows(meta.getBestRowIdentifier(null, "public", "items", 0, true)), "[]");
        expect(rows(meta.getProcedures(null, null, "%")), "[]");
        expect(rows(meta.getUDTs(null, "public", "%", null)), "[]");
        expect(rows(meta.getTablePrivileges(null, "public", "items"), "PRIVILEGE").contains("SELECT"), "true");
        expect(rows(meta.getFunctions(null, null, "md5"), "FUNCTION_NAME").get(0), "md5");
        expect(rows(meta.getTypeInfo(), "TYPE_NAME").contains("timestamptz"), "true");
        expect(meta.getSQLKeywords().contains("ilike"), "true");
        expect(meta.getMaxTableNameLength(), "63");
        expect(meta.getDefaultTransactionIsolation(), "" + Connection.TRANSACTION_READ_COMMITTED);
    }

    static void checkQueries(Connection connection) throws SQLException {
        PreparedStatement byId = connection.prepareStatement("SELECT * FROM items WHERE id = ? AND price >= ? AND day > ? AND name <> ?");
        for (int i = 0; i < 8; i++) { // the later ones are named, and binary
            byId.setInt(1, 2);
            byId.setBigDecimal(2, new BigDecimal("2.5"));
            byId.setObject(3, LocalDate.of(2020, 1, 1));
            byId.setString(4, "");
            expect(rows(byId.executeQuery(), "name", "price", "day"), "[item 2|2.50|2024-01-03]");
        }
        ResultSet one = byId.executeQuery();
        one.next();
        expect(Arrays.toString((Object[]) one.getArray("tags").getArray()), "[2, null]");
        expect(one.getMetaData().getColumnTypeName(3) + one.getMetaData().getScale(3), "numeric2");

        connection.setReadOnly(true);
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        connection.setAutoCommit(false);
        Statement statement = connection.createStatement();
        statement.setFetchSize(700);
        expect(rows(statement.executeQuery("TABLE items")).size(), "5000");
        connection.commit();

        statement.setQueryTimeout(1);
        try {
            statement.executeQuery("SELECT max(n % 977) FROM generate_series(1, 900000000000) g(n)");
            throw new AssertionError("the query was not cancelled");
        } catch (SQLException e) {
            expect(e.getSQLState(), "57014");
        }
        connection.rollback();
        expect(connection.isValid(60) + connection.getSchema(), "truepublic");
    }

    static void checkWrites(Connection connection) throws SQLException {
        connection.setAutoCommit(true);
        connection.setReadOnly(false);
        Statement statement = connection.createStatement();
        statement.execute("CREATE TABLE orders (id integer NOT NULL, code text, price numeric(6, 2))");
        PreparedStatement insert = connection.prepareStatement("INSERT INTO orders VALUES (?, ?, ?)");
        for (int i = 0; i < 8; i++) {
            insert.setLong(1, i);
            insert.setString(2, "00" + i);
            insert.setBigDecimal(3, new BigDecimal("1.005"));
            insert.addBatch();
        }
        expect(Arrays.stream(insert.executeBatch()).sum(), "8");
        connection.setAutoCommit(false);
        expect(statement.executeUpdate("DELETE FROM orders"), "8");
        connection.rollback();
        expect(statement.executeUpdate("DELETE FROM orders WHERE id < 7"), "7");
        connection.commit();
        expect(rows(statement.executeQuery("TABLE orders"), "code", "price"), "[007|1.01]");
    }

    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:postgresql://" + args[0] + "/quern", "quern", "")) {
            checkMetadata(connection.getMetaData());
            checkQueries(connection);
            connection.commit();
            checkWrites(connection);
        }
    }
}
