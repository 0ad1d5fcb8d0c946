import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Many threads allocate, swap objects and check them, while collections never stop and threads
 * come and go. The argument is the number of seconds (default 1).
 */
public class Main {
    static final int WORKERS = 8;
    static final AtomicReferenceArray<Parcel> shared = new AtomicReferenceArray<Parcel>(4096);
    /** Written and read with no ordering at all. */
    static final Object[] racy = new Object[256];
    static final AtomicInteger errors = new AtomicInteger();
    static final AtomicInteger finalized = new AtomicInteger();
    static final AtomicInteger visitors = new AtomicInteger();
    static volatile boolean stop;

    static void expect(boolean condition) {
        if (!condition) errors.incrementAndGet();
    }

    /** Everything in it follows from its key. The boxes and the text come from the library's code. */
    static class Parcel {
        final int key;
        final byte[] bytes;
        final long[] longs;
        final List<Integer> boxes = new ArrayList<Integer>();
        final String text;
        final WeakReference<Object> weak;

        Parcel(int key) {
            this.key = key;
            bytes = new byte[key % 530];
            longs = new long[key % 67];
            for (int i = 0; i < bytes.length; i++) {
                expect(bytes[i] == 0);
                bytes[i] = (byte) (key + i);
            }
            for (int i = 0; i < longs.length; i++) {
                expect(longs[i] == 0);
                longs[i] = ~(long) key * i;
            }
            for (int i = 0; i < key % 23; i++) boxes.add(key + i);
            text = "parcel " + key;
            weak = key % 64 == 0 ? new WeakReference<Object>(longs) : null;
        }

        void check() {
            expect(bytes.length == key % 530 && longs.length == key % 67);
            for (int i = 0; i < bytes.length; i++) expect(bytes[i] == (byte) (key + i));
            for (int i = 0; i < longs.length; i++) expect(longs[i] == ~(long) key * i);
            for (int i = 0; i < key % 23; i++) expect(boxes.get(i) == key + i);
            expect(text.equals("parcel " + key));
            expect(weak == null || weak.get() == longs);
        }
    }

    static class Finalizable extends Parcel {
        Finalizable(int key) {
            super(key);
        }

        @Override
        protected void finalize() {
            expect(text.equals("parcel " + key));
            finalized.incrementAndGet();
        }
    }

    static void work(Random random, int steps) {
        for (int i = 0; i < steps; i++) {
            int key = random.nextInt(1 << 30);
            Parcel parcel = key % 1001 == 0 ? new Finalizable(key) : new Parcel(key);
            Parcel old = shared.getAndSet(random.nextInt(shared.length()), parcel);
            if (old != null) old.check();
            // Even a reference that arrives by a race leads to a whole header.
            Object seen = racy[key & 255];
            expect(seen == null || ((int[]) seen).length == (key & 127));
            racy[key & 255] = new int[key & 127];
        }
    }

    /** Runs its step until the end, or else once. */
    abstract static class Task extends Thread {
        final Random random = new Random(getId());
        final boolean repeats;

        Task(boolean repeats) {
            this.repeats = repeats;
        }

        abstract void step() throws InterruptedException;

        @Override
        public void run() {
            try {
                do step(); while (repeats && !stop);
            } catch (Throwable e) {
                e.printStackTrace();
                expect(false);
            }
        }
    }

    static Task worker(boolean repeats) {
        return new Task(repeats) {
            @Override
            void step() {
                work(random, 100);
            }
        };
    }

    public static void main(String[] args) throws InterruptedException {
        List<Task> tasks = new ArrayList<Task>();
        for (int i = 0; i < WORKERS; i++) tasks.add(worker(true));
        tasks.add(new Task(true) {
            @Override
            void step() throws InterruptedException {
                System.gc();
                Thread.sleep(random.nextInt(20));
            }
        });
        tasks.add(new Task(true) {
            @Override
            void step() throws InterruptedException {
                // The x86 runtime never frees a thread's LDT slot, and aborts after 8,192 threads.
                if (visitors.get() > 6000) {
                    Thread.sleep(100);
                    return;
                }
                Task[] brief = new Task[1 + random.nextInt(6)];
                for (int i = 0; i < brief.length; i++) (brief[i] = worker(false)).start();
                for (Task task : brief) task.join();
                visitors.addAndGet(brief.length);
            }
        });
        for (Task task : tasks) task.start();
        Thread.sleep(1000L * (args.length > 0 ? Integer.parseInt(args[0]) : 1));
        stop = true;
        for (Task task : tasks) task.join();

        new Finalizable(1);
        for (int i = 0; i < shared.length(); i++) {
            if (shared.get(i) != null) shared.getAndSet(i, null).check();
        }
        System.gc();
        System.runFinalization();
        System.out.println("errors " + errors.get());
        System.out.println("finalizers ran: " + (finalized.get() > 0));
        System.err.println(visitors.get() + " threads came and went");
    }
}
