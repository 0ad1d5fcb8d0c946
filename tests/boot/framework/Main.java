import android.animation.ArgbEvaluator;
import android.content.*;
import android.database.DatabaseUtils;
import android.graphics.*;
import android.location.Location;
import android.net.Uri;
import android.os.PatternMatcher;
import android.text.*;
import android.text.style.*;
import android.text.util.Rfc822Tokenizer;
import android.util.*;
import android.view.animation.*;
import java.io.*;
import java.util.Arrays;
import org.xmlpull.v1.XmlPullParser;
import org.xmlpull.v1.XmlSerializer;

/** Drives the framework's classes that need no system service and no native library. */
public class Main {
    static int seed = 1;

    static int random(int bound) {
        seed = seed * 1103515245 + 12345;
        return (seed >>> 8) % bound;
    }

    static void show(Object... values) {
        System.out.println(Arrays.deepToString(values));
    }

    public static void main(String[] args) throws Exception {
        containers();
        uris();
        intents();
        text();
        formats();
        values();
        geometry();
    }

    static void containers() {
        SparseArray<String> sparse = new SparseArray<>();
        LongSparseArray<Integer> longs = new LongSparseArray<>();
        SparseIntArray ints = new SparseIntArray();
        ArrayMap<String, Integer> map = new ArrayMap<>();
        LruCache<Integer, String> cache = new LruCache<Integer, String>(50) {
            @Override protected String create(Integer key) { return "#" + key; }
        };
        for (int i = 0; i < 5000; i++) {
            int key = random(300);
            if (random(3) == 0) {
                sparse.remove(key);
                longs.remove((long) key << 33);
                ints.delete(key);
                map.remove("k" + key);
            } else {
                sparse.put(key, cache.get(key));
                longs.put((long) key << 33, i);
                ints.put(key, i);
                map.put("k" + key, i);
            }
            if (i % 1000 == 0) Runtime.getRuntime().gc();
        }
        show(sparse.toString().hashCode(), longs.toString().hashCode(), ints.toString().hashCode(), map.hashCode(), cache);
    }

    static void uris() {
        Uri uri = Uri.parse("content://user@books.example:81/shelf/12/a%20b?x=1&y=%C3%A9&x=2#top");
        show(uri.getHost(), uri.getPort(), uri.getPathSegments(), uri.getQueryParameters("x"), uri.getFragment());
        show(uri.buildUpon().clearQuery().appendPath("c/d").appendQueryParameter("q", "a&b").build());
        UriMatcher matcher = new UriMatcher(UriMatcher.NO_MATCH);
        matcher.addURI("books", "shelf/#", 1);
        matcher.addURI("books", "shelf/*/notes", 2);
        for (String path : new String[] {"shelf/4", "shelf/x", "shelf/x/notes"}) {
            show(matcher.match(Uri.parse("content://books/" + path)));
        }
        show(new PatternMatcher("/a.*/b*c", PatternMatcher.PATTERN_SIMPLE_GLOB).match("/axy/bbc"));
    }

    static void intents() throws Exception {
        Intent intent = new Intent(Intent.ACTION_VIEW).addCategory(Intent.CATEGORY_DEFAULT);
        intent.setComponent(new ComponentName("a.b", "a.b.Viewer")).setDataAndType(Uri.parse("content://books/1"), "text/plain");
        Intent copy = Intent.parseUri(intent.toUri(0), 0);
        show(copy, copy.filterEquals(intent), copy.filterHashCode());
        IntentFilter filter = new IntentFilter(Intent.ACTION_VIEW, "text/*");
        filter.addCategory(Intent.CATEGORY_DEFAULT);
        show(filter.match(copy.getAction(), copy.getType(), copy.getScheme(), copy.getData(), copy.getCategories(), "tag"));
    }

    static void text() {
        SpannableStringBuilder text = new SpannableStringBuilder("The quick brown fox jumps over the lazy dog");
        for (int i = 0; i < 300; i++) {
            int start = random(text.length()), end = start + 1 + random(Math.min(6, text.length() - start));
            if (i % 3 == 0) {
                text.setSpan(new ForegroundColorSpan(i), start, end, Spanned.SPAN_EXCLUSIVE_INCLUSIVE);
            } else {
                text.replace(start, end, "<" + i + ">");
            }
        }
        int sum = 0;
        for (ForegroundColorSpan span : text.getSpans(0, text.length(), ForegroundColorSpan.class)) {
            sum = 31 * sum + text.getSpanStart(span) + text.getSpanEnd(span) * span.getForegroundColor();
        }
        show(text.toString().hashCode(), sum, Html.escapeHtml("a < b & \u00e9"));
        show(TextUtils.join("|", TextUtils.split("a,b,,c", ",")), TextUtils.expandTemplate("^2 ^1", "one", "two"));
        show((Object[]) Rfc822Tokenizer.tokenize("\"A, B\" <a@b.example> (note), c@d.example"));
        try {
            text.setSpan("span", 5, 2, 0);
        } catch (IndexOutOfBoundsException e) {
            show(e.getMessage(), e.getStackTrace()[0].getMethodName(), e.getStackTrace()[1].getMethodName());
        }
    }

    static void formats() throws Exception {
        byte[] bytes = new byte[1000];
        for (int i = 0; i < bytes.length; i++) bytes[i] = (byte) random(256);
        String encoded = Base64.encodeToString(bytes, Base64.URL_SAFE);
        show(encoded.hashCode(), Arrays.equals(bytes, Base64.decode(encoded, Base64.URL_SAFE)));

        StringWriter json = new StringWriter();
        JsonWriter writer = new JsonWriter(json);
        writer.beginObject().name("a\n").beginArray().value(1L << 40).value(0.25).nullValue().endArray().endObject().close();
        JsonReader reader = new JsonReader(new StringReader(json.toString()));
        reader.beginObject();
        String name = reader.nextName();
        reader.beginArray();
        show(json, name.length(), reader.nextLong(), reader.nextDouble(), reader.peek());

        StringWriter xml = new StringWriter();
        XmlSerializer serializer = Xml.newSerializer();
        serializer.setOutput(xml);
        serializer.startTag(null, "a").attribute(null, "b", "<1>").text("x & y").endTag(null, "a").flush();
        XmlPullParser parser = Xml.newPullParser();
        parser.setInput(new StringReader(xml.toString()));
        parser.nextTag();
        show(xml, parser.getAttributeValue(0), parser.nextText());
    }

    static void values() {
        ContentValues values = new ContentValues();
        values.put("count", "12");
        show(values.getAsInteger("count"), DatabaseUtils.sqlEscapeString("it's"));
    }

    static void geometry() {
        Rect bounds = new Rect();
        RectF area = new RectF(0, 0, 1000, 1000);
        for (int i = 0; i < 100; i++) {
            bounds.union(random(500) - 250, random(500) - 250);
            area.inset(0.37f, 1.1f);
        }
        show(bounds.flattenToString(), area, new ArgbEvaluator().evaluate(0.3f, Color.parseColor("#80ff4000"), Color.BLUE));
        android.view.animation.Interpolator[] curves = {new BounceInterpolator(), new OvershootInterpolator(), new AnticipateOvershootInterpolator()};
        for (android.view.animation.Interpolator curve : curves) show(curve.getInterpolation(0.3f), curve.getInterpolation(0.8f));
        float[] matrix = new float[16], inverse = new float[16], distance = new float[2];
        android.opengl.Matrix.frustumM(matrix, 0, -1, 2, -3, 4, 1, 9);
        android.opengl.Matrix.invertM(inverse, 0, matrix, 0);
        Location.distanceBetween(51.5, -0.1, 40.7, -74.0, distance);
        show(inverse, distance);
    }
}
