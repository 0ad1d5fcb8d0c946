import java.io.*;
import java.lang.ref.WeakReference;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** The parts of the class library that the runtime treats specially. They matter on a recompiled boot pair. */
public class Main {
    interface Greeter { String greet(String name, long times); }

    static class Node implements Serializable {
        private static final long serialVersionUID = 1;
        int value;
        transient int cached = 7;
        Node next;
    }

    static class Counter {
        volatile int count;
    }

    /** Recursion that passes through the library twice at each level, and has no loop. */
    static class Tree {
        int depth;

        @Override public String toString() {
            if (depth < 60 && !collected) {
                depth++;
                String.valueOf(this);
                String.valueOf(this);
                depth--;
            }
            return "";
        }
    }

    static volatile boolean collected;

    public static void main(String[] args) throws Exception {
        proxies();
        reflection();
        serialisation();
        strings();
        threads();
        traces();
        collectBesideRecursion();
    }

    static void proxies() {
        InvocationHandler handler = new InvocationHandler() {
            public Object invoke(Object proxy, Method method, Object[] args) {
                if (method.getName().equals("hashCode")) return 42;
                if (method.getName().equals("equals")) return true;
                return method.getName() + Arrays.toString(args);
            }
        };
        Object proxy = Proxy.newProxyInstance(Main.class.getClassLoader(), new Class<?>[] {Greeter.class}, handler);
        System.out.println(((Greeter) proxy).greet("proxy", 1L << 40));
        // The library's own loops call these, where they may guess at the receiver's class.
        Object[] proxies = {proxy, proxy, proxy};
        System.out.println(Arrays.toString(proxies) + " " + Arrays.hashCode(proxies) + " " + Arrays.asList(proxies).indexOf(proxy));
        System.out.println(Proxy.getInvocationHandler(proxy) == handler);
    }

    static void reflection() throws Exception {
        // These find their caller by counting frames.
        System.out.println(Class.forName("Main$Node").getName());
        AtomicIntegerFieldUpdater<Counter> updater = AtomicIntegerFieldUpdater.newUpdater(Counter.class, "count");
        System.out.println(updater.addAndGet(new Counter(), 5));
        System.out.println(String.class.getMethod("indexOf", int.class, int.class).invoke("banana", (int) 'n', 3));
        System.out.println(String.class.getMethod("compareTo", String.class).invoke("apple", "apply"));
        System.out.println(Math.class.getMethod("max", long.class, long.class).invoke(null, -1L, 1L << 33));
        System.out.println(StringBuilder.class.getConstructor(String.class).newInstance("olleh").reverse());
        try {
            String.class.getMethod("charAt", int.class).invoke("a", 1);
        } catch (InvocationTargetException e) {
            System.out.println(e.getCause().getClass().getName());
        }
    }

    static void serialisation() throws Exception {
        Node node = new Node();
        node.value = 3;
        node.next = node;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        ObjectOutputStream out = new ObjectOutputStream(bytes);
        out.writeObject(new TreeMap<>(Collections.singletonMap("key", node)));
        out.close();
        Map<?, ?> map = (Map<?, ?>) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        Node copy = (Node) map.get("key");
        System.out.println(copy.value + " " + copy.cached + " " + (copy.next == copy));
    }

    static void strings() throws Exception {
        int sum = 0;
        for (int i = 0; i < 200; i++) {
            String made = new String(("n\u00e9" + i).getBytes("UTF-8"), "UTF-8");
            sum += made.length() + made.substring(1).charAt(0) + made.concat("x").toUpperCase(Locale.US).hashCode();
            sum += new String(new int[] {0x1f600, i}, 0, 2).length() + new String(made.toCharArray(), 1, 2).charAt(1);
        }
        System.out.println(sum + " " + (String.valueOf((Object) null) == "null") + " " + (Boolean.toString(true) == "true"));
    }

    static void threads() throws Exception {
        final ConcurrentHashMap<Integer, String> map = new ConcurrentHashMap<>();
        final ConcurrentLinkedQueue<int[]> queue = new ConcurrentLinkedQueue<>();
        final AtomicLong total = new AtomicLong();
        ExecutorService pool = Executors.newFixedThreadPool(3);
        List<Future<?>> results = new ArrayList<>();
        for (int t = 0; t < 3; t++) {
            final int first = 1000 * t;
            results.add(pool.submit(new Runnable() {
                public void run() {
                    for (int i = first; i < first + 1000; i++) {
                        map.put(i, Integer.toHexString(i));
                        queue.add(new int[] {i});
                        total.addAndGet(queue.remove()[0] + (1L << 32));
                        if (i % 250 == 0) Runtime.getRuntime().gc();
                    }
                }
            }));
        }
        for (Future<?> result : results) result.get();
        pool.shutdown();
        System.out.println(new TreeMap<>(map).hashCode() + " " + total);

        WeakReference<Object> weak = weakReference();
        while (weak.get() != null) Runtime.getRuntime().gc();
        System.out.println("cleared");
    }

    static WeakReference<Object> weakReference() {
        return new WeakReference<Object>(new int[100]);
    }

    static void traces() {
        try {
            Collections.unmodifiableList(new ArrayList<String>()).get(0);
        } catch (IndexOutOfBoundsException e) {
            List<String> names = new ArrayList<>();
            for (StackTraceElement frame : e.getStackTrace()) {
                if (frame.getMethodName().equals("get") || frame.getClassName().equals("Main")) {
                    names.add(frame.getClassName() + "." + frame.getMethodName());
                }
            }
            System.out.println(names);
        }
    }

    /** The recursion would take for ever, so this ends only if it lets the collector suspend it. */
    static void collectBesideRecursion() throws Exception {
        final Tree tree = new Tree();
        final CountDownLatch started = new CountDownLatch(1);
        Thread thread = new Thread() {
            @Override public void run() {
                started.countDown();
                tree.toString();
            }
        };
        thread.start();
        started.await();
        Thread.sleep(20);
        Runtime.getRuntime().gc();
        collected = true;
        thread.join();
        System.out.println("collected");
    }
}
