// Sends a sample, asks for a prediction and prints the reply, with the headers that Spring Kafka's
// ReplyingKafkaTemplate uses.
//
//   java -cp kafka-clients.jar:slf4j-api.jar Predict.java [BROKER] [MODEL]

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

public class Predict {
  public static void main(String[] args) throws Exception {
    Map<String, Object> config = Map.of("bootstrap.servers", args.length > 0 ? args[0] : "127.0.0.1:9092");
    var topics = "logitd." + (args.length > 1 ? args[1] : "default");

    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
        var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      producer.send(new ProducerRecord<>(topics + ".samples", """
          {"features": {"age": 31, "plan": "pro"}, "label": 1}""")).get();

      // Find the end of the replies before asking. Seeking alone would put that off until the first poll.
      var replies = new TopicPartition(topics + ".predictions", 0);
      consumer.assign(List.of(replies));
      consumer.seekToEnd(List.of(replies));
      consumer.position(replies);

      var correlation = UUID.randomUUID().toString().getBytes(UTF_8);
      var request = new ProducerRecord<String, String>(topics + ".requests", """
          {"id": "r1", "features": {"age": 40, "plan": "pro"}}""");
      request.headers()
          .add("kafka_correlationId", correlation)
          .add("kafka_replyTopic", replies.topic().getBytes(UTF_8))
          .add("kafka_replyPartition", ByteBuffer.allocate(4).putInt(replies.partition()).array());
      producer.send(request).get();

      for (var deadline = Instant.now().plusSeconds(60); Instant.now().isBefore(deadline); ) {
        for (var reply : consumer.poll(Duration.ofMillis(100))) {
          var header = reply.headers().lastHeader("kafka_correlationId");
          if (header != null && Arrays.equals(header.value(), correlation)) {
            System.out.println(reply.value());
            return;
          }
        }
      }
      throw new TimeoutException("no reply; is a server running?");
    }
  }
}
