import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.TimeUnit;
import org.zeromq.ZMQ;

/** Operates one JeroMQ socket at a time, by the protocol of libzmq_peer.py. */
public class JeroMQPeer {
    private static final int TIMEOUT_MS = 30_000;

    private record Request(String verb, List<byte[]> arguments) {}

    private static final Request END = new Request("", List.of());

    private final ZMQ.Context context = ZMQ.context(1);
    private ZMQ.Socket socket;

    private List<byte[]> perform(String verb, List<byte[]> arguments) throws Exception {
        List<byte[]> results = new ArrayList<>();
        switch (verb) {
            case "open" -> {
                socket = context.socket(ZMQ.class.getField(text(arguments.get(0))).getInt(null));
                socket.setIdentity(arguments.get(1));
                socket.setLinger(0);
                socket.setSendTimeOut(TIMEOUT_MS);
                socket.setReceiveTimeOut(TIMEOUT_MS);
            }
            case "bind" -> {
                socket.bind(text(arguments.get(0)));
                results.add(bytes((String) socket.base().getsockoptx(zmq.ZMQ.ZMQ_LAST_ENDPOINT)));
            }
            case "connect" -> socket.connect(text(arguments.get(0)));
            case "subscribe" -> socket.subscribe(arguments.get(0));
            case "send" -> {
                for (int i = 0; i < arguments.size(); i++) {
                    if (!socket.send(arguments.get(i), i + 1 < arguments.size() ? ZMQ.SNDMORE : 0)) {
                        throw new IOException("timed out");
                    }
                }
            }
            case "recv" -> {
                do {
                    byte[] frame = socket.recv();
                    if (frame == null) {
                        throw new IOException("timed out");
                    }
                    results.add(frame);
                } while (socket.hasReceiveMore());
            }
            case "close" -> {
                socket.close();
                socket = null;
            }
            default -> throw new IllegalArgumentException("unknown verb " + verb);
        }
        return results;
    }

    /** Waits for a request, and keeps the socket going as libzmq_peer.py does. */
    private Request idle(BlockingQueue<Request> requests) throws InterruptedException {
        Request request;
        while ((request = requests.poll(1, TimeUnit.MILLISECONDS)) == null) {
            if (socket != null) {
                socket.getEvents();
            }
        }
        return request;
    }

    @SuppressWarnings("deprecation") // readLine is right for ASCII
    private static void read(BlockingQueue<Request> requests) {
        var in = new DataInputStream(new BufferedInputStream(System.in));
        try {
            for (String line; (line = in.readLine()) != null; ) {
                String[] words = line.split(" ");
                List<byte[]> arguments = new ArrayList<>();
                for (int i = 1; i < words.length; i++) {
                    byte[] argument = new byte[Integer.parseInt(words[i])];
                    in.readFully(argument);
                    arguments.add(argument);
                }
                requests.put(new Request(words[0], arguments));
            }
            requests.put(END);
        } catch (IOException | InterruptedException e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private static void answer(OutputStream out, String status, List<byte[]> results) throws IOException {
        out.write(bytes(status));
        for (byte[] result : results) {
            out.write(bytes(" " + result.length));
        }
        out.write('\n');
        for (byte[] result : results) {
            out.write(result);
        }
        out.flush();
    }

    private static String text(byte[] bytes) {
        return new String(bytes, StandardCharsets.UTF_8);
    }

    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    public static void main(String[] args) throws Exception {
        var peer = new JeroMQPeer();
        var requests = new SynchronousQueue<Request>();
        var out = new BufferedOutputStream(System.out);
        new Thread(() -> read(requests)).start();
        for (Request request; (request = peer.idle(requests)) != END; ) {
            try {
                answer(out, "ok", peer.perform(request.verb(), request.arguments()));
            } catch (Exception e) {
                answer(out, "error", List.of(bytes(e.toString())));
            }
        }
        System.exit(0); // JeroMQ's threads would keep the process alive
    }
}
