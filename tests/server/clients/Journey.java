import java.io.File;
import java.util.List;
import java.util.Map;
import org.openapitools.client.*;
import org.openapitools.client.api.*;
import org.openapitools.client.model.*;

/** The main job through a generated Java client. Arguments: the URL, a table, and a model name. */
public class Journey {
  public static void main(String[] arguments) throws Exception {
    ApiClient client = new ApiClient();
    client.updateBaseUri(arguments[0]);
    String name = arguments[2];
    File table = new File(arguments[1]);
    Dataset dataset = new DatasetsApi(client).createDataset(table, null, null, ",", null, null, null, List.of(), null);
    TrainRequest request =
        new TrainRequest().name(name).target("y").datasetId(dataset.getId()).recipe(new Recipe().preset("fast"));
    Job job = new TrainingApi(client).train(request, null, null);
    while (job.getFinishedAt() == null) job = new JobsApi(client).getJob(job.getId(), 5.0);

    PredictionsApi predictions = new PredictionsApi(client);
    PredictRequest asked = new PredictRequest().model(job.getModelId()).addRowsItem(Map.of("a", 0.5, "colour", "red"));
    double probability = predictions.predict(asked).getPredictions().get(0).getProbabilities().get("c1");
    Report report = new ReportsApi(client).evaluate(new EvaluateRequest().models(List.of(name)).datasetId(dataset.getId()));
    try {
      predictions.predict(asked.model("absent"));
    } catch (ApiException refusal) {
      String error = client.getObjectMapper().readValue(refusal.getResponseBody(), Problem.class).getDetail();
      Map<String, Object> result = Map.of("probability", probability, "rows", report.getRowCount(), "error", error);
      System.out.println(client.getObjectMapper().writeValueAsString(result));
    }
  }
}
