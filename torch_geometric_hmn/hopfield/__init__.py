"""The insides of HoMCat. Its public class is ``nn.HopfieldMultiCategory``."""
